--- The scenarios in ../shared, through drover's command line.
return require("tests.lib.conformance")("drover")
