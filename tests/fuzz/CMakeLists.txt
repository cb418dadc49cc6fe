# drover_fuzz: drover with two more modules, and with copies of its parsers that report each branch
# they take. The copies hide the library's.

file(GLOB FUZZ_SOURCES CONFIGURE_DEPENDS *.c)
set(PARSERS base/binary base/regex codec/* net/grpc net/http net/yamux place/operators
            place/quantity place/units place/version raft/* replica/link replica/log
            script/bind_protobuf script/values_* store/snapshot)
list(TRANSFORM PARSERS REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/core/\\1.c")
file(GLOB PARSERS CONFIGURE_DEPENDS ${PARSERS})
add_library(traced_parsers OBJECT ${PARSERS})
target_compile_options(traced_parsers PRIVATE -fsanitize-coverage=trace-pc)
target_link_libraries(traced_parsers PUBLIC core)
# clang-tidy checks a file once for each command that compiles it.
set_target_properties(traced_parsers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(drover_fuzz ${PROJECT_SOURCE_DIR}/cmd/main.c ${FUZZ_SOURCES})
target_link_options(drover_fuzz PRIVATE LINKER:--wrap=dv_modules_install)
target_link_libraries(drover_fuzz traced_parsers)
add_dependencies(c_tests drover_fuzz)
