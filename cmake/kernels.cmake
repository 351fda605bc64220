# Compiles each CPU kernel file once per instruction set. source/backend/cpu/kernels/list.h has the
# same builds, and table.h beside it says how the copies stay apart.

include(CheckCXXSourceCompiles)

# Sets LINNET_COMPILER_HAS_SME2. Compilers have gained SME2 piece by piece, so the test is the kernels themselves.
function(linnet_check_sme2)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_REQUIRED_FLAGS ${LINNET_FLAGS_sme2})
  set(CMAKE_REQUIRED_DEFINITIONS -DLINNET_ISA=sme2)
  set(CMAKE_REQUIRED_INCLUDES ${PROJECT_SOURCE_DIR}/source)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  check_cxx_source_compiles([[#include "backend/cpu/kernels/sme/float_product.cpp"]] LINNET_COMPILER_HAS_SME2)
endfunction()

# Sets LINNET_TARGET_HAS_NEON. Android's armeabi-v7a promises it, and Debian's armhf does not.
function(linnet_check_neon)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  check_cxx_source_compiles("int neon = __ARM_NEON;" LINNET_TARGET_HAS_NEON)
endfunction()

# These stop GCC from making copies of loops, which on a phone are not worth their size.
set(gcc_size_flags -fno-unswitch-loops -fno-split-loops -fno-version-loops-for-strides -fno-split-paths -fno-ipa-cp-clone)
# On Arm, GCC's early scheduling hoists the loads of a tile until its sums spill.
set(gcc_tile_flags -fno-schedule-insns -fno-tree-ter -fno-tree-vectorize ${gcc_size_flags})

if(CMAKE_OSX_ARCHITECTURES)
  set(processor ${CMAKE_OSX_ARCHITECTURES})
else()
  set(processor ${CMAKE_SYSTEM_PROCESSOR})
endif()

# A 32-bit Arm system may have a 64-bit kernel, whose name it then gives.
if(processor MATCHES "^(arm|aarch64)" AND CMAKE_SIZEOF_VOID_P EQUAL 4)
  set(LINNET_FLOAT_ISAS baseline)
  set(LINNET_INTEGER_ISAS baseline)
  linnet_check_neon()
  if(LINNET_TARGET_HAS_NEON)
    # Without a fused multiply-add, integer kernels rescale their sums in scalar doubles.
    list(APPEND LINNET_INTEGER_ISAS vfpv4)
    set(LINNET_FLAGS_vfpv4 -mfpu=neon-vfpv4)
    # This NEON treats subnormal numbers as zero, so the functions that tell them apart do without it.
    set(LINNET_SUBNORMAL_FLAGS -mfpu=vfpv3-d16)
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
      # For the same reason, GCC gives NEON no floats without the first flag. The others take back its
      # rewriting of arithmetic.
      set(LINNET_KERNEL_FLAGS
        -funsafe-math-optimizations -fno-associative-math -fno-reciprocal-math -fsigned-zeros -ftrapping-math)
      list(APPEND LINNET_SUBNORMAL_FLAGS -fno-unsafe-math-optimizations)
      set(LINNET_TILE_FLAGS ${gcc_tile_flags})
    endif()
  endif()
elseif(processor MATCHES "^(x86_64|AMD64)$")
  set(LINNET_FLOAT_ISAS baseline avx2 avx512)
  set(LINNET_INTEGER_ISAS baseline avx2 avxvnni avx512 avx512vnni)
  set(LINNET_AMX_ISAS amx)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # An activation is a longer chain than the processor looks ahead, so the compiler must interleave several.
    set(LINNET_ACTIVATION_FLAGS -fschedule-insns -fsched-pressure)
  endif()
  set(LINNET_FLAGS_avx2 -mavx2 -mfma -mf16c)
  set(LINNET_FLAGS_avxvnni ${LINNET_FLAGS_avx2} -mavxvnni)
  set(LINNET_FLAGS_avx512 ${LINNET_FLAGS_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  set(LINNET_FLAGS_avx512vnni ${LINNET_FLAGS_avx512} -mavx512vnni)
  set(LINNET_FLAGS_amx ${LINNET_FLAGS_avx512vnni} -mamx-tile -mamx-int8)
  if(WIN32 AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Windows aligns the stack to 16 bytes, but GCC spills wider registers there as if it were aligned for them.
    set(LINNET_KERNEL_FLAGS -Wa,-muse-unaligned-vector-move)
  endif()
elseif(processor MATCHES "^(aarch64|arm64)$")
  set(LINNET_FLOAT_ISAS baseline)
  set(LINNET_INTEGER_ISAS baseline dotprod i8mm)
  set(LINNET_HALF_ISAS fp16)
  set(LINNET_FLAGS_fp16 -march=armv8.2-a+fp16 -DLINNET_HALF_VECTORS)
  set(LINNET_FLAGS_dotprod -march=armv8.2-a+dotprod)
  set(LINNET_FLAGS_i8mm -march=armv8.2-a+dotprod+i8mm)
  # The other integer kernels use none of its instructions.
  set(LINNET_ONLY_FILE_i8mm product.cpp)
  set(LINNET_FLAGS_sme2 -march=armv8.2-a+dotprod+i8mm+fp16+sme2)
  linnet_check_sme2()
  if(LINNET_COMPILER_HAS_SME2)
    set(LINNET_SME_ISAS sme2)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    set(LINNET_KERNEL_FLAGS ${gcc_size_flags} -fno-align-functions -fno-align-jumps)
    set(LINNET_TILE_FLAGS ${gcc_tile_flags})
  endif()
elseif(EMSCRIPTEN)
  set(LINNET_FLOAT_ISAS baseline)
  set(LINNET_INTEGER_ISAS baseline)
  set(LINNET_FLAGS_baseline -msimd128)
elseif(processor MATCHES ";")
  message(FATAL_ERROR "Linnet builds for one processor at a time, not for \"${processor}\".")
else()
  set(LINNET_FLOAT_ISAS baseline)
  set(LINNET_INTEGER_ISAS baseline)
endif()

# Below -O3, tiles of accumulators spill to memory. With a sanitizer, GCC takes minutes to optimise one file.
set(LINNET_KERNEL_OPTIMIZATION -O3 CACHE STRING "The optimisation flag of the CPU kernels")
mark_as_advanced(LINNET_KERNEL_OPTIMIZATION)

# Adds to `target` the files of `folder`, compiled for each of the instruction sets that follow. After ONLY
# may come the names of some of the files.
function(linnet_add_kernels target folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "" ONLY)
  if(given_ONLY)
    list(JOIN given_ONLY "|" names)
    list(FILTER sources INCLUDE REGEX "/(${names})\\.cpp$")
  endif()
  cmake_path(GET folder FILENAME family)
  set(tiled ${sources})
  list(FILTER tiled INCLUDE REGEX "/dense/[^/]+$|/vector/image\\.cpp$")
  set_property(SOURCE ${tiled} PROPERTY COMPILE_OPTIONS ${LINNET_TILE_FLAGS})
  if(family STREQUAL "dense")
    set_property(SOURCE ${folder}/pixels.cpp APPEND PROPERTY COMPILE_OPTIONS ${LINNET_ACTIVATION_FLAGS})
  elseif(family STREQUAL "vector")
    set_property(SOURCE ${folder}/elementwise.cpp PROPERTY COMPILE_OPTIONS ${LINNET_SUBNORMAL_FLAGS})
    # These unroll what they need to, and -O3 would only copy their loops for each of their options.
    if(LINNET_KERNEL_OPTIMIZATION STREQUAL -O3)
      set_property(SOURCE ${folder}/sampling.cpp ${folder}/statistics.cpp PROPERTY COMPILE_OPTIONS -O2)
    endif()
  endif()
  foreach(isa IN LISTS given_UNPARSED_ARGUMENTS)
    set(objects ${target}_${family}_${isa})
    if(LINNET_ONLY_FILE_${isa})
      add_library(${objects} OBJECT ${folder}/${LINNET_ONLY_FILE_${isa}})
    else()
      add_library(${objects} OBJECT ${sources})
    endif()
    linnet_configure(${objects})
    target_compile_definitions(${objects} PRIVATE LINNET_ISA=${isa})
    target_compile_options(${objects} PRIVATE
      ${LINNET_KERNEL_OPTIMIZATION} -fno-exceptions -fno-rtti -fno-math-errno ${LINNET_KERNEL_FLAGS} ${LINNET_FLAGS_${isa}})
    # Link-time optimisation could move code between instruction sets.
    set_target_properties(${objects} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
    set_property(GLOBAL APPEND PROPERTY LINNET_KERNEL_TARGETS ${objects})
  endforeach()
endfunction()
