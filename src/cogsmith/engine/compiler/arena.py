"""The memory of a differentiated model, as LLVM IR.

Arrays first get a plain `malloc` and `free`, which LLVM understands, so that most temporary ones
vanish. Those that remain move to one arena. The tangent of whatever is stored there lies at the
matching place in a second one.
"""

from cogsmith.engine.compiler.allocator import INCREF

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
_ONLY_OURS = "call void @free(ptr %block)\n  br label %done"
_NUMBAS_TOO = """%field = getelementptr i8, ptr %block, i64 8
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
        return INCREF + _PLAIN.replace("RELEASE", _ONLY_OURS)
    return (
        INCREF
        + _PLAIN.replace("RELEASE", _NUMBAS_TOO)
        + "declare void @NRT_MemInfo_call_dtor(ptr)\n"
    )


def arena(width: int) -> str:
    """For tangents of this width."""
    sizes = {"bytes": _BYTES, "n_cells": UNREAD + 1, "zero": ZERO, "unread": UNREAD}
    return _ARENA.format(width=width, **sizes)
