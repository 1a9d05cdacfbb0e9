# Writes the script and the styles in the folder VIEWER as the C arrays of html_assets.h, to OUTPUT.
#
# Each module becomes a function that runs when it is first imported. That takes two forms only:
#     import { names } from "./file.js";
#     export [async] function|class|const name
cmake_minimum_required(VERSION 3.20)

function(wrap_module variable name)
  file(READ ${VIEWER}/${name} code)
  string(PREPEND code "\n")
  set(export "\nexport ((async function|function|class|const) [A-Za-z0-9_]+)")
  string(REGEX MATCHALL "${export}" exports "${code}")
  list(TRANSFORM exports REPLACE ".* " "")
  list(JOIN exports ", " exports)
  string(REGEX REPLACE "${export}" "\n\\1" code "${code}")
  string(REGEX REPLACE "\nimport ({[^}]*}) from \"\\./([^\"]+)\"" "\nconst \\1 = load(\"\\2\")" code "${code}")
  if(code MATCHES "\n((import|export) [^\n]*)|(</script|<!--)")
    message(FATAL_ERROR "${name}: cannot bundle ${CMAKE_MATCH_0}")
  endif()
  set(${variable} "modules[\"${name}\"] = () => {${code}return { ${exports} };\n};\n" PARENT_SCOPE)
endfunction()

function(define_array variable name text)
  string(HEX "${text}" bytes)
  string(REGEX REPLACE "(................................)" "\\1\n" bytes "${bytes}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${bytes}")
  set(${variable} "const unsigned char ${name}[] = {\n${bytes}0\n};\n" PARENT_SCOPE)
endfunction()

set(script "const modules = {};\nconst loaded = {};\nconst load = (name) => (loaded[name] ??= modules[name]());\n")
file(GLOB modules RELATIVE ${VIEWER} ${VIEWER}/*.js)
foreach(name IN LISTS modules)
  wrap_module(module ${name})
  string(APPEND script "${module}")
endforeach()
string(APPEND script "load(\"main.js\");\n")

file(GLOB sheets ${VIEWER}/*.css)
foreach(sheet IN LISTS sheets)
  file(READ ${sheet} rules)
  string(APPEND styles "${rules}")
endforeach()

define_array(script_array html_script "${script}")
define_array(styles_array html_styles "${styles}")
file(WRITE ${OUTPUT} "#include \"tool/views/html_assets.h\"\n${script_array}${styles_array}")
