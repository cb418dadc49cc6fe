# `cmake --install build`, and the .deb that `cmake --build build --target package` makes.
include(GNUInstallDirs)
set(GENERATED ${PROJECT_BINARY_DIR}/share)
file(MAKE_DIRECTORY ${GENERATED})

# The binary writes its own man page and completions, as it is installed, so that a rebuild stays quick.
function(install_output directory name)
  list(JOIN ARGN " " arguments)
  install(CODE "
    execute_process(COMMAND \"$<TARGET_FILE:drover>\" ${arguments}
                    OUTPUT_FILE \"${GENERATED}/${name}\" COMMAND_ERROR_IS_FATAL ANY)
    file(INSTALL \"${GENERATED}/${name}\" DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${directory}\")
    file(REMOVE \"${GENERATED}/${name}\")")
endfunction()

install(TARGETS drover)
install_output(${CMAKE_INSTALL_MANDIR}/man1 drover.1 lua \"${CMAKE_CURRENT_LIST_DIR}/man_page.lua\")
install_output(${CMAKE_INSTALL_DATADIR}/bash-completion/completions drover completion bash)
install_output(${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions _drover completion zsh)
install_output(${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d drover.fish completion fish)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS)
configure_file(${CMAKE_CURRENT_LIST_DIR}/install_service.cmake.in install_service.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/install_service.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The drover project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "workload orchestrator that takes the place of Nomad")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Runs services and batch jobs across a fleet of Linux machines.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are loaded on first use, so dpkg-shlibdeps does not see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "libjwt0 | libjwt2 | libjwt1, libarchive13, libnghttp2-14, libprotobuf-c1, libcrypt1, libssl3")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, tzdata, git, iptables, containernetworking-plugins")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "docker.io | podman")
set(CONTROL_FILES conffiles postinst prerm)
list(TRANSFORM CONTROL_FILES PREPEND ${CMAKE_CURRENT_LIST_DIR}/ OUTPUT_VARIABLE CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
