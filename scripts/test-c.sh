#!/usr/bin/env bash
# Checks the header's names against their list, and runs the C example and the C library's tests on the stand-in for the CUDA driver.
# Given the folder of a dlpack.h, it also compiles the header on either side of that.
set -euo pipefail
cd "$(dirname "$0")/.."

flags=(-Wall -Wextra -Werror -Ibuild)
export LD_LIBRARY_PATH=$PWD/build:$PWD/build/standin/lib64

diff libsheaf/api.txt <(grep -oE '\b(sheaf|SHEAF)_\w+' build/sheaf.h | LC_ALL=C sort -u)
cc -std=c99 -pedantic "${flags[@]}" libsheaf/example/main.c -Lbuild -lsheaf -o build/c-example
diff <(build/c-example) <(echo 6 2 6 6)
cc "${flags[@]}" libsheaf/test/main.c -Lbuild -lsheaf -Lbuild/standin/lib64 -l:libcuda.so.1 -o build/c-test
build/c-test
c++ "${flags[@]}" -fsyntax-only -x c++ build/sheaf.h

for folder in "$@"; do
	cc "${flags[@]}" -fsyntax-only -include "$folder/dlpack.h" libsheaf/example/main.c
	cc "${flags[@]}" -fsyntax-only -include sheaf.h -include "$folder/dlpack.h" -x c - <<-'END'
		#define SAME(field) (offsetof(sheaf_result, field) == offsetof(struct DLManagedTensorVersioned, field))
		_Static_assert(sizeof(sheaf_result) == sizeof(struct DLManagedTensorVersioned) && SAME(deleter) && SAME(flags) &&
			SAME(dl_tensor.ndim) && SAME(dl_tensor.dtype.lanes) && SAME(dl_tensor.strides), "the layouts differ");
	END
done
