cmake_minimum_required(VERSION 3.22)
project(drover VERSION 0.1.0 LANGUAGES C)

option(DROVER_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(DROVER_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(DROVER_STATIC_LIBS "Link the distribution's static archives where it has them" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Assertions guard the contracts between modules, so optimised builds keep them.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-std=gnu2x -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Wvla -Werror -fstack-protector-strong -ffunction-sections -fdata-sections)
add_compile_definitions(_GNU_SOURCE)
add_link_options(LINKER:--gc-sections,--as-needed,-z,relro,-z,now)
include_directories(${PROJECT_SOURCE_DIR})

# Libraries

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(LUA REQUIRED lua5.4)
include_directories(SYSTEM ${LUA_INCLUDE_DIRS})

# A static archive saves a millisecond at each start, and lets the binary be copied to a bare host.
function(drover_library variable package)
  set(names ${ARGN})
  if(DROVER_STATIC_LIBS)
    list(TRANSFORM names REPLACE "(.+)" "lib\\1.a")
  endif()
  find_library(${variable} NAMES ${names} ${ARGN})
  if(NOT ${variable})
    message(FATAL_ERROR "lib${ARGV2} was not found: install ${package}")
  endif()
  set(LIBRARIES ${LIBRARIES} ${${variable}} PARENT_SCOPE)
endfunction()

drover_library(LIB_CJSON lua-cjson-dev lua5.4-cjson)
drover_library(LIB_LPEG lua-lpeg-dev lua5.4-lpeg)
drover_library(LIB_LUA liblua5.4-dev lua5.4)
drover_library(LIB_UV libuv1-dev uv_a uv)
drover_library(LIB_LMDB liblmdb-dev lmdb)
drover_library(LIB_MBEDTLS libmbedtls-dev mbedtls)
drover_library(LIB_MBEDX509 libmbedtls-dev mbedx509)
drover_library(LIB_MBEDCRYPTO libmbedtls-dev mbedcrypto)
drover_library(LIB_MSGPACK libmsgpack-dev msgpackc msgpack-c)
drover_library(LIB_HTTP_PARSER libhttp-parser-dev http_parser)
drover_library(LIB_PCRE2 libpcre2-dev pcre2-8)
drover_library(LIB_Z zlib1g-dev z)
drover_library(LIB_DEFLATE libdeflate-dev deflate)
drover_library(LIB_UTF8PROC libutf8proc-dev utf8proc)
drover_library(LIB_YAML libyaml-dev yaml)
list(APPEND LIBRARIES Threads::Threads m ${CMAKE_DL_LIBS})

# core/net/tls.c stands in for one function of mbedTLS, and says why.
set(PARSE_DER mbedtls_x509_crt_parse_der)
if(LIB_MBEDX509 MATCHES "\\.a$")
  add_link_options(LINKER:--wrap=${PARSE_DER})
  set(PARSE_DER __wrap_${PARSE_DER})
endif()
set_source_files_properties(core/net/tls.c PROPERTIES
  COMPILE_DEFINITIONS DV_PARSE_DER_SYMBOL="${PARSE_DER}")

# Lua modules, compiled to bytecode and packed into one file that the binary includes

add_executable(pack_modules core/script/tools/pack_modules.c)
target_link_libraries(pack_modules ${LIB_LUA} ${LIB_DEFLATE} m ${CMAKE_DL_LIBS})

file(GLOB_RECURSE LUA_FILES CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     lua/*.lua policies/*.lua cmd/*.lua)
list(FILTER LUA_FILES EXCLUDE REGEX "^cmd/package/")
set(MODULE_PACK ${PROJECT_BINARY_DIR}/modules.pack)
add_custom_command(
  OUTPUT ${MODULE_PACK}
  COMMAND pack_modules ${MODULE_PACK} ${LUA_FILES}
  DEPENDS pack_modules ${LUA_FILES}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMENT "Compiling Lua modules")
set_source_files_properties(core/script/modules.c PROPERTIES
  OBJECT_DEPENDS ${MODULE_PACK} COMPILE_DEFINITIONS DV_MODULE_PACK="${MODULE_PACK}")

# The web interface, compressed and packed likewise. Each of ASSETS is NAME=FILE.

add_executable(pack_assets core/script/tools/pack_assets.c)
target_link_libraries(pack_assets ${LIB_Z})

file(GLOB_RECURSE ASSETS CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/cmd/web
     cmd/web/*.html cmd/web/*.js cmd/web/*.css cmd/web/*.svg)
list(TRANSFORM ASSETS REPLACE "(.+)" "\\1=${PROJECT_SOURCE_DIR}/cmd/web/\\1")

find_path(XTERM_DIR xterm.js PATHS /usr/share/nodejs/xterm/lib REQUIRED DOC "The lib directory of xterm.js")
find_file(XTERM_CSS xterm.css PATHS ${XTERM_DIR} ${XTERM_DIR}/../css /usr/share/javascript/xterm REQUIRED)
set(XTERM_BUNDLER ${PROJECT_SOURCE_DIR}/core/script/tools/bundle_xterm.cmake)
add_custom_command(
  OUTPUT ${PROJECT_BINARY_DIR}/xterm.js
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${XTERM_DIR} -DOUTPUT=${PROJECT_BINARY_DIR}/xterm.js -P ${XTERM_BUNDLER}
  DEPENDS ${XTERM_BUNDLER} ${XTERM_DIR}/xterm.js VERBATIM)
list(APPEND ASSETS xterm/xterm.js=${PROJECT_BINARY_DIR}/xterm.js xterm/xterm.css=${XTERM_CSS})

list(TRANSFORM ASSETS REPLACE "^[^=]+=(.+)" "\\1" OUTPUT_VARIABLE ASSET_FILES)
set(ASSET_PACK ${PROJECT_BINARY_DIR}/assets.pack)
add_custom_command(
  OUTPUT ${ASSET_PACK}
  COMMAND pack_assets ${ASSET_PACK} ${ASSETS}
  DEPENDS pack_assets ${ASSET_FILES}
  COMMENT "Compressing the web interface" VERBATIM)
set_source_files_properties(core/script/bind_assets.c PROPERTIES
  OBJECT_DEPENDS ${ASSET_PACK} COMPILE_DEFINITIONS DV_ASSET_PACK="${ASSET_PACK}")

# Each core/script/bind_NAME.c is the Lua module core.NAME.
file(GLOB BINDINGS CONFIGURE_DEPENDS core/script/bind_*.c)
list(TRANSFORM BINDINGS REPLACE ".*/bind_(.+)\\.c" "X(\\1)")
list(JOIN BINDINGS " " BINDINGS)
file(CONFIGURE OUTPUT generated/build.h CONTENT
     "#define DV_VERSION \"@PROJECT_VERSION@\"\n#define DV_BINDINGS(X) @BINDINGS@\n")
include_directories(${PROJECT_BINARY_DIR})

# The shim, a static program that the binary includes. With musl it is 50 KB, with glibc 700 KB.

file(GLOB SHIM_SOURCES CONFIGURE_DEPENDS core/exec/shim/*.c core/exec/shim/*.h core/exec/protocol.h)
add_executable(shim EXCLUDE_FROM_ALL ${SHIM_SOURCES})
target_link_options(shim PRIVATE -static -s)
set(SHIM_IMAGE ${PROJECT_BINARY_DIR}/shim.image)
find_program(MUSL_GCC musl-gcc)
if(MUSL_GCC)
  add_custom_command(
    OUTPUT ${SHIM_IMAGE}
    COMMAND ${MUSL_GCC} "$<TARGET_PROPERTY:shim,COMPILE_OPTIONS>" -D_GNU_SOURCE -Os -static -s
            -Wl,--gc-sections "$<FILTER:${SHIM_SOURCES},INCLUDE,c$>" -o ${SHIM_IMAGE}
    DEPENDS ${SHIM_SOURCES} COMMAND_EXPAND_LISTS VERBATIM)
else()
  add_custom_command(OUTPUT ${SHIM_IMAGE} DEPENDS shim
                     COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:shim> ${SHIM_IMAGE})
endif()
set_source_files_properties(core/exec/run.c PROPERTIES
  OBJECT_DEPENDS ${SHIM_IMAGE} COMPILE_DEFINITIONS DV_SHIM_IMAGE="${SHIM_IMAGE}")

# The binary

set(SANITIZERS "")
if(DROVER_SANITIZE)
  set(SANITIZERS -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
elseif(DROVER_SANITIZE_THREADS)
  set(SANITIZERS -fsanitize=thread)
endif()

file(GLOB CORE_SOURCES CONFIGURE_DEPENDS core/*/*.c)
list(FILTER CORE_SOURCES EXCLUDE REGEX "/core/[^/]+/[^/]+/")
add_library(core STATIC ${CORE_SOURCES})
target_compile_options(core PUBLIC ${SANITIZERS})
target_link_options(core PUBLIC ${SANITIZERS})
target_link_libraries(core PUBLIC ${LIBRARIES})

add_executable(drover cmd/main.c)
target_link_libraries(drover core)
add_library(visible_close OBJECT EXCLUDE_FROM_ALL tests/lib/visible_close.c)
if(DROVER_SANITIZE_THREADS)
  target_link_libraries(drover visible_close)
  target_link_options(drover PRIVATE LINKER:--wrap=syscall)
endif()
include(cmd/package/package.cmake)

# C tests: `cmake --build build --target c_tests`

add_custom_target(c_tests)
find_library(LIB_CMOCKA cmocka)
if(LIB_CMOCKA)
  file(GLOB TEST_SOURCES CONFIGURE_DEPENDS tests/unit/*_test.c)
  foreach(source ${TEST_SOURCES})
    cmake_path(GET source STEM name)
    add_executable(${name} EXCLUDE_FROM_ALL ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
    target_link_libraries(${name} core ${LIB_CMOCKA})
    add_dependencies(c_tests ${name})
  endforeach()
endif()

add_subdirectory(tests/sim EXCLUDE_FROM_ALL)
add_subdirectory(tests/fuzz EXCLUDE_FROM_ALL)
