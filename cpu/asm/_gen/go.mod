module github.com/sheaf/sheaf/cpu/asm/_gen

go 1.26.0

require (
	github.com/mmcloughlin/avo v0.6.0
	github.com/sheaf/sheaf v0.0.0
	golang.org/x/arch v0.34.0
)

require (
	golang.org/x/mod v0.31.0 // indirect
	golang.org/x/sync v0.19.0 // indirect
	golang.org/x/tools v0.40.0 // indirect
)

replace github.com/sheaf/sheaf => ../../..
