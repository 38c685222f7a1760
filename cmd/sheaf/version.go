package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/sheaf/sheaf/internal/version"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Name this build",
		Args:  cobra.NoArgs,
		RunE:  printVersion,
	}
}

// addVersionFlag stands in for cobra's flag, which ignores any word after it.
func addVersionFlag(root *cobra.Command) {
	wanted, otherwise := root.Flags().BoolP("version", "v", false, "name this build"), root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if *wanted {
			return printVersion(cmd, args)
		}
		return otherwise(cmd, args)
	}
}

func printVersion(cmd *cobra.Command, _ []string) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), "sheaf", buildName())
	return err
}

func buildName() string {
	return fmt.Sprintf("%s %s %s/%s", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
