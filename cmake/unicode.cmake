# Turns the Unicode Character Database into the rows of linnet::text's tables, under generated/unicode/.
#
# A library of Unicode functions would be as large as all the rest of linnet::text, which needs only five properties.

set(unicode_files UnicodeData.txt DerivedNormalizationProps.txt
  extracted/DerivedGeneralCategory.txt extracted/DerivedCombiningClass.txt)
find_path(LINNET_UNICODE_DIR extracted/DerivedGeneralCategory.txt
  PATHS ${host_prefixes} PATH_SUFFIXES share/unicode share/unicode/ucd NO_CMAKE_FIND_ROOT_PATH)
if(NOT LINNET_UNICODE_DIR)
  set(LINNET_UNICODE_DIR ${PROJECT_BINARY_DIR}/ucd)
  foreach(name IN LISTS unicode_files)
    if(NOT EXISTS ${LINNET_UNICODE_DIR}/${name})
      set(address https://www.unicode.org/Public/15.0.0/ucd/${name})
      message(STATUS "Fetching ${address}")
      file(DOWNLOAD ${address} ${LINNET_UNICODE_DIR}/${name} TLS_VERIFY ON STATUS outcome)
      if(NOT outcome MATCHES "^0;")
        file(REMOVE ${LINNET_UNICODE_DIR}/${name})
        message(FATAL_ERROR "linnet::text needs the Unicode Character Database. Install it (Debian's unicode-data), "
          "or set LINNET_UNICODE_DIR to its folder.")
      endif()
    endif()
  endforeach()
endif()

# Writes <table>.inc, with a `row` for each line of the file `name` that starts with `pattern`.
function(linnet_unicode_table table name pattern row)
  file(READ ${LINNET_UNICODE_DIR}/${name} text)
  string(REPLACE ";" "|" text "${text}")
  string(REGEX REPLACE "\n([0-9A-F]+) +\\|" "\n\\1..\\1 |" text "${text}") # One character is a range too.
  string(REGEX MATCHALL "\n${pattern}" rows "${text}")
  list(TRANSFORM rows REPLACE "\n${pattern}" "row(${row}),")
  list(JOIN rows "\n" rows)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/unicode/${table}.inc CONTENT "${rows}\n" @ONLY)
endfunction()

set(hex "([0-9A-F]+)")
set(range "${hex}\\.\\.${hex} *\\| ")
set(decomposition "${hex}\\|[^|]*\\|..\\|[0-9]+\\|[A-Z]+\\|${hex}")
linnet_unicode_table(categories extracted/DerivedGeneralCategory.txt "${range}([LN])" "0x\\1, 0x\\2, '\\3'")
linnet_unicode_table(combining extracted/DerivedCombiningClass.txt "${range}([1-9][0-9]*)" "0x\\1, 0x\\2, \\3")
linnet_unicode_table(excluded DerivedNormalizationProps.txt "${range}Full_Composition_Exclusion" "0x\\1, 0x\\2, 1")
linnet_unicode_table(singles UnicodeData.txt "${decomposition}\\|" "0x\\1, 0x\\2, 0")
linnet_unicode_table(pairs UnicodeData.txt "${decomposition} ${hex}\\|" "0x\\1, 0x\\2, 0x\\3")
