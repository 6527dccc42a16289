"""What stands in for Numba's allocator and reference counts, as LLVM IR.

Numba's own are calls into C with atomic counts, which cost more than the arithmetic on an array of
two values. A child has one thread, so these count plainly and reuse small blocks from a list. They
are inlined, and LLVM then removes most of the counting. All memory still comes from `malloc`, so
the limit on it holds.
"""

INCREF = """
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
    return _ARRAYS + INCREF + (_NUMBAS_TOO if uses_numbas else _ONLY_OURS)
