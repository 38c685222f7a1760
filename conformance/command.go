package conformance

import (
	"io"

	"github.com/sheaf/sheaf/conformance/internal/command"
)

// Check is all of `sheaf check`, for the devices that the program has registered.
// It returns the exit status: 0 for success, 1 for a failure and 2 for wrong usage.
//
//	func main() {
//		os.Exit(conformance.Check("mycheck", os.Args[1:], os.Stdout, os.Stderr))
//	}
//
// Name is what a user types before args, such as "mycheck" or "sheaf check". To
// survive a device that crashes or hangs, Check starts the program again with any
// words of name after the first, and then flags of its own. The program must
// register the same devices, hand those flags to Check, and exit.
func Check(name string, args []string, stdout, stderr io.Writer) int {
	return command.Main(name, args, stdout, stderr)
}
