# Built on its own, this generates the default model, builds it with the runtime, and gives CTest the tests.
# Added to your project with add_subdirectory(), it only gives you mercygen_add_library().
cmake_minimum_required(VERSION 3.19)
project(mercygen LANGUAGES C)

find_program(MERCYGEN_EXECUTABLE mercygen DOC "The mercygen command, from pip install ." REQUIRED)

# mercygen_add_library(NAME [PREFIX prefix] [CONFIG file] [MODEL file] [PARAMETERS file] [ARGS option...])
#
# Generates into ${CMAKE_CURRENT_BINARY_DIR}/NAME, and sets NAME_DIR to that folder. The static library
# NAME comes from it, with NAME_events, NAME_camera and NAME_bus where the folder has those. NAME is also
# the prefix unless you give one. ARGS go to `mercygen generate`. CMake generates again when any file
# that the code was made from changes: the configuration, the model, what it imports or reads, a DCM or a DBC.
function(mercygen_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PREFIX;CONFIG;MODEL;PARAMETERS" "ARGS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "mercygen_add_library does not know: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT arg_PREFIX)
    set(arg_PREFIX "${name}")
  endif()
  foreach(kind CONFIG MODEL PARAMETERS)
    if(arg_${kind})
      get_filename_component(path "${arg_${kind}}" ABSOLUTE)
      string(TOLOWER "--${kind}" option)
      list(APPEND arg_ARGS "${option}" "${path}")
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
    endif()
  endforeach()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  file(MAKE_DIRECTORY "${folder}")
  execute_process(
    COMMAND "${MERCYGEN_EXECUTABLE}" generate -o . --prefix "${arg_PREFIX}" ${arg_ARGS}
    WORKING_DIRECTORY "${folder}" OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)

  # The manifest knows the files that were read, and an upgrade replaces the command.
  file(READ "${folder}/manifest.json" manifest)
  set(sources)
  foreach(key config parameter_file)
    string(JSON source ERROR_VARIABLE absent GET "${manifest}" request ${key})
    if(NOT absent)
      list(APPEND sources "${source}")
    endif()
  endforeach()
  string(JSON count LENGTH "${manifest}" sources)
  while(count GREATER 0)
    math(EXPR count "${count} - 1")
    string(JSON source MEMBER "${manifest}" sources ${count})
    list(APPEND sources "${source}")
  endwhile()
  file(REAL_PATH "${folder}" real_folder)
  foreach(source IN LISTS sources MERCYGEN_EXECUTABLE)
    get_filename_component(source "${source}" ABSOLUTE BASE_DIR "${real_folder}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
  endforeach()

  add_subdirectory("${folder}" "${folder}-build")
  if(NOT name STREQUAL arg_PREFIX)
    add_library(${name} ALIAS ${arg_PREFIX})
    foreach(part events camera bus)
      if(TARGET ${arg_PREFIX}_${part})
        add_library(${name}_${part} ALIAS ${arg_PREFIX}_${part})
      endif()
    endforeach()
  endif()
  set(${name}_DIR "${folder}" PARENT_SCOPE)
endfunction()

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  enable_testing()
  mercygen_add_library(mercy ARGS --export node)
  set(MERCY_GENERATED_DIR "${mercy_DIR}")

  add_executable(mercy_example "${MERCY_GENERATED_DIR}/mercy_example.c")
  target_link_libraries(mercy_example PRIVATE mercy mercy_events)
  add_test(NAME self_test COMMAND mercy_example --self-test)
  add_test(NAME verify COMMAND "${MERCYGEN_EXECUTABLE}" verify "${MERCY_GENERATED_DIR}")

  add_subdirectory(c_runtime)
endif()
