# The node around the model in MERCY_GENERATED_DIR, which was generated with --export node, and its tests.
add_subdirectory("${MERCY_GENERATED_DIR}/node" node)

set(tests "${CMAKE_CURRENT_SOURCE_DIR}/../tests/rig")
add_executable(test_node "${tests}/test_node.c")
add_executable(test_clock "${tests}/test_clock.c" "${MERCY_GENERATED_DIR}/node/rig_clock.c")
foreach(test test_node test_clock)
  target_link_libraries(${test} PRIVATE rig_core)
  add_test(NAME rig_${test} COMMAND ${test})
endforeach()

add_test(NAME rig_node_usage COMMAND rig_node udp no-port)
set_tests_properties(rig_node_usage PROPERTIES PASS_REGULAR_EXPRESSION "usage: rig_node")

if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang" AND NOT MSVC)
  foreach(target rig_core rig_node test_node test_clock)
    target_compile_options(${target} PRIVATE -Wall -Wextra -pedantic -Wconversion)
  endforeach()
endif()
