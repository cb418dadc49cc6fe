# Joins the CommonJS files of the distribution's xterm.js into one ES module, with no Node toolchain.
# Debian 12's own bundle, in libjs-xterm, holds nothing but a call of require().
# Usage: cmake -DSOURCE=DIRECTORY -DOUTPUT=FILE -P bundle_xterm.cmake

cmake_policy(SET CMP0009 NEW)
file(GLOB_RECURSE names RELATIVE ${SOURCE} ${SOURCE}/*.js)
list(FILTER names EXCLUDE REGEX "\\.test\\.js$|^addons/")

set(bundle "// xterm.js, by its authors, under the MIT licence.\nconst sources = {\n")
foreach(name ${names})
  file(READ ${SOURCE}/${name} text)
  string(REGEX REPLACE "//# sourceMappingURL=[^\n]*" "" text "${text}")
  string(REGEX REPLACE "\n +" "\n" text "${text}")
  string(APPEND bundle "\"/${name}\"(module, exports, require) {\n${text}\n},\n")
endforeach()

file(WRITE ${OUTPUT} "${bundle}" [[
};
const modules = {};
function load(name) {
  if (!modules[name]) {
    const module = (modules[name] = { exports: {} });
    sources[name](module, module.exports, (path) => load(new URL(`${path}.js`, `file://${name}`).pathname));
  }
  return modules[name].exports;
}
export default load("/xterm.js");
]])
