"""What stands in for Numba's allocator and reference counts, as LLVM IR.

Numba's own are calls into C with atomic counts, which cost more than the arithmetic on an array of
two values. A child has one thread, so these count plainly and reuse small blocks from a list. They
are inlined, and LLVM then removes most of the counting. All memory still comes from `malloc`, so
the limit on it holds.
"""

_INCREF = """
define void @NRT_incref(ptr %block) {
  %is_null = icmp eq ptr %block, null
  br i1 %is_null, label %done, label %count
count:
  %old = load i64, ptr %block
  %new = add i64 %old, 1
  store i64 %new, ptr %block
  br label %done
done:
  ret void
}
"""

# A block starts with the fields of Numba's MemInfo, then has a link to the next spare block and
# the data. The destructor's field marks it as ours: 1 if it is small, and 2 if not.
_ARRAYS = """
%block = type {i64, i64, ptr, ptr, i64, ptr, ptr, ptr, [256 x i8]}
@spare = internal global ptr null
declare noalias ptr @malloc(i64)
declare void @free(ptr)

define internal noalias ptr @new_block(i64 %size, i64 %mark) noinline cold {
  %total = add i64 %size, 64
  %block = call ptr @malloc(i64 %total)
  %failed = icmp eq ptr %block, null
  br i1 %failed, label %done, label %fill
fill:
  %mark_field = getelementptr %block, ptr %block, i32 0, i32 1
  store i64 %mark, ptr %mark_field
  %data = getelementptr %block, ptr %block, i32 0, i32 8
  %data_field = getelementptr %block, ptr %block, i32 0, i32 3
  store ptr %data, ptr %data_field
  store i64 1, ptr %block
  br label %done
done:
  ret ptr %block
}

define noalias ptr @NRT_MemInfo_alloc_aligned(i64 %size, i32 %alignment) {
  %is_small = icmp ule i64 %size, 256
  %block = load ptr, ptr @spare
  %is_spare = icmp ne ptr %block, null
  %reusable = and i1 %is_small, %is_spare
  br i1 %reusable, label %reuse, label %allocate
reuse:
  %link = getelementptr %block, ptr %block, i32 0, i32 6
  %next = load ptr, ptr %link
  store ptr %next, ptr @spare
  ret ptr %block
allocate:
  %room = select i1 %is_small, i64 256, i64 %size
  %mark = select i1 %is_small, i64 1, i64 2
  %new = call ptr @new_block(i64 %room, i64 %mark)
  ret ptr %new
}

; A spare block keeps its count of 1, ready for its next use.
define void @NRT_decref(ptr %block) {
  %is_null = icmp eq ptr %block, null
  br i1 %is_null, label %done, label %count
count:
  %old = load i64, ptr %block
  %is_last = icmp eq i64 %old, 1
  br i1 %is_last, label %release, label %lower
lower:
  %new = sub i64 %old, 1
  store i64 %new, ptr %block
  br label %done
release:
  %mark_field = getelementptr %block, ptr %block, i32 0, i32 1
  %mark = load i64, ptr %mark_field
  %is_small = icmp eq i64 %mark, 1
  br i1 %is_small, label %keep, label %destroy
keep:
  %next = load ptr, ptr @spare
  %link = getelementptr %block, ptr %block, i32 0, i32 6
  store ptr %next, ptr %link
  store ptr %block, ptr @spare
  br label %done
destroy:
  call void @destroy(ptr %block, i64 %mark)
  br label %done
done:
  ret void
}
"""

_ONLY_OURS = """
define internal void @destroy(ptr %block, i64 %mark) noinline cold {
  call void @free(ptr %block)
  ret void
}
"""

_NUMBAS_TOO = """
declare void @NRT_MemInfo_call_dtor(ptr)

define internal void @destroy(ptr %block, i64 %mark) noinline {
  %is_ours = icmp eq i64 %mark, 2
  br i1 %is_ours, label %ours, label %numbas
ours:
  call void @free(ptr %block)
  ret void
numbas:
  store i64 0, ptr %block
  call void @NRT_MemInfo_call_dtor(ptr %block)
  ret void
}
"""

_REPLACED = {"NRT_MemInfo_alloc_aligned", "NRT_MemInfo_call_dtor"}


def allocator_for(needed: list[str]) -> str:
    """For code that needs these symbols. Lists and dicts still get their memory from Numba."""
    uses_numbas = any(name.startswith("NRT_") and name not in _REPLACED for name in needed)
    return _ARRAYS + _INCREF + (_NUMBAS_TOO if uses_numbas else _ONLY_OURS)


# In a differentiated model, arrays first get a plain `malloc` and `free`, which LLVM understands,
# so that most temporary ones vanish. Those that remain move to one arena. The tangent of whatever
# is stored there lies at the matching place in a second one.
_BYTES = 4 << 20
# The tangents of any address outside the arena: one is always zero, and one is never read.
ZERO, UNREAD = _BYTES // 8, _BYTES // 8 + 1

# A block has the fields of Numba's MemInfo, and then the data. Without a destructor, it is ours.
_PLAIN = """
declare noalias ptr @malloc(i64)
declare void @free(ptr)

define noalias ptr @NRT_MemInfo_alloc_aligned(i64 %size, i32 %alignment) {
  %total = add i64 %size, 48
  %block = call nonnull ptr @malloc(i64 %total)
  store i64 1, ptr %block
  %destructor = getelementptr i8, ptr %block, i64 8
  store i64 0, ptr %destructor
  %data = getelementptr i8, ptr %block, i64 48
  %data_field = getelementptr i8, ptr %block, i64 24
  store ptr %data, ptr %data_field
  ret ptr %block
}

define void @NRT_decref(ptr %block) {
  %is_null = icmp eq ptr %block, null
  br i1 %is_null, label %done, label %count
count:
  %old = load i64, ptr %block
  %new = sub i64 %old, 1
  store i64 %new, ptr %block
  %is_last = icmp eq i64 %new, 0
  br i1 %is_last, label %release, label %done
release:
  RELEASE
done:
  ret void
}
"""
_PLAIN_ONLY_OURS = "call void @free(ptr %block)\n  br label %done"
_PLAIN_NUMBAS_TOO = """%field = getelementptr i8, ptr %block, i64 8
  %destructor = load i64, ptr %field
  %is_ours = icmp eq i64 %destructor, 0
  br i1 %is_ours, label %ours, label %numbas
ours:
  call void @free(ptr %block)
  br label %done
numbas:
  call void @NRT_MemInfo_call_dtor(ptr %block)
  br label %done"""

# Sizes are powers of two, each with a list of spare blocks; the word before a block has its power.
# Everything is taken back when the model is next called. What does not fit comes from the system.
_ARENA = """
@arena = internal global [{bytes} x i8] zeroinitializer, align 64
@tangents = internal global [{n_cells} x [{width} x double]] zeroinitializer, align 64
@used = internal global i64 0
@spares = internal global [65 x ptr] zeroinitializer
declare noalias ptr @calloc(i64, i64)
declare void @free(ptr)

define internal void @take_all_back() {{
  store i64 0, ptr @used
  store [24 x ptr] zeroinitializer, ptr @spares
  ret void
}}

define internal ptr @take(i64 %size) alwaysinline {{
  %with_word = add i64 %size, 15
  %unused_bits = call i64 @llvm.ctlz.i64(i64 %with_word, i1 false)
  %power = sub i64 64, %unused_bits
  %list = getelementptr ptr, ptr @spares, i64 %power
  %spare = load ptr, ptr %list
  %is_spare = icmp ne ptr %spare, null
  br i1 %is_spare, label %reuse, label %allocate
reuse:
  %next = load ptr, ptr %spare
  store ptr %next, ptr %list
  ret ptr %spare
allocate:
  %new = call ptr @take_new(i64 %size, i64 %power)
  ret ptr %new
}}

define internal ptr @take_new(i64 %size, i64 %power) noinline cold {{
  %start = load i64, ptr @used
  %room = shl i64 1, %power
  %left = sub i64 {bytes}, %start
  %fits = icmp ule i64 %room, %left
  br i1 %fits, label %inside, label %outside
inside:
  %end = add i64 %start, %room
  store i64 %end, ptr @used
  %first = getelementptr i8, ptr @arena, i64 %start
  %word = getelementptr i8, ptr %first, i64 8
  store i64 %power, ptr %word
  %block = getelementptr i8, ptr %first, i64 16
  ret ptr %block
outside:
  %system = call ptr @calloc(i64 %size, i64 1)
  ret ptr %system
}}

define internal void @leave(ptr %block) alwaysinline {{
  %number = ptrtoint ptr %block to i64
  %offset = sub i64 %number, ptrtoint (ptr @arena to i64)
  %is_inside = icmp ult i64 %offset, {bytes}
  br i1 %is_inside, label %inside, label %outside
inside:
  %word = getelementptr i8, ptr %block, i64 -8
  %power = load i64, ptr %word
  %list = getelementptr ptr, ptr @spares, i64 %power
  %next = load ptr, ptr %list
  store ptr %next, ptr %block
  store ptr %block, ptr %list
  ret void
outside:
  call void @free(ptr %block)
  ret void
}}

define internal ptr @tangent_of(ptr %address, i64 %otherwise) alwaysinline {{
  %number = ptrtoint ptr %address to i64
  %offset = sub i64 %number, ptrtoint (ptr @arena to i64)
  %inside = icmp ult i64 %offset, {bytes}
  %cell = lshr i64 %offset, 3
  %index = select i1 %inside, i64 %cell, i64 %otherwise
  %place = getelementptr [{width} x double], ptr @tangents, i64 %index
  ret ptr %place
}}

define internal void @copy_tangents(ptr %to, ptr %from, i64 %size) {{
entry:
  %backwards = icmp ugt ptr %to, %from
  %last = sub i64 %size, 8
  br label %test
test:
  %done = phi i64 [0, %entry], [%next, %copy]
  %next = add i64 %done, 8
  %more = icmp ule i64 %next, %size
  br i1 %more, label %copy, label %end
copy:
  %mirrored = sub i64 %last, %done
  %offset = select i1 %backwards, i64 %mirrored, i64 %done
  %source = getelementptr i8, ptr %from, i64 %offset
  %target = getelementptr i8, ptr %to, i64 %offset
  %read = call ptr @tangent_of(ptr %source, i64 {zero})
  %written = call ptr @tangent_of(ptr %target, i64 {unread})
  %tangent = load <{width} x double>, ptr %read, align 8
  store <{width} x double> %tangent, ptr %written, align 8
  br label %test
end:
  ret void
}}
"""


def plain_allocator(needs: list[str]) -> str:
    """For a model whose usual code needs these symbols."""
    if not any(name.startswith("NRT_") for name in needs):
        return _INCREF + _PLAIN.replace("RELEASE", _PLAIN_ONLY_OURS)
    destructor = "declare void @NRT_MemInfo_call_dtor(ptr)\n"
    return _INCREF + _PLAIN.replace("RELEASE", _PLAIN_NUMBAS_TOO) + destructor


def arena(width: int) -> str:
    """For tangents of this width."""
    sizes = {"bytes": _BYTES, "n_cells": UNREAD + 1, "zero": ZERO, "unread": UNREAD}
    return _ARENA.format(width=width, **sizes)
