package conformance

import (
	"github.com/spf13/cobra"

	"github.com/sheaf/sheaf/conformance/internal/command"
)

// Command returns all of `sheaf check`, for the devices that the program has
// registered with [device.Register]. It may be the whole program:
//
//	func main() {
//		if conformance.Command().Execute() != nil {
//			os.Exit(1)
//		}
//	}
//
// or one command of a larger one. To survive a device that crashes or hangs, it
// starts the program again, with the same environment and with the words that
// lead to this command, so the devices must be registered on every start.
// Wrong usage is reported by the command's Args function.
func Command() *cobra.Command { return command.New() }
