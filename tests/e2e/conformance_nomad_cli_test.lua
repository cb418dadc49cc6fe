--- The scenarios in ../shared, through Nomad's command line.
return require("tests.lib.conformance")("nomad")
