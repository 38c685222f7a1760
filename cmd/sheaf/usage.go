package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// A usageError says that the command line is wrong, whatever the files and
// devices hold.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// dispatch runs the command that args name, and returns it. A wrong command line
// is a usageError, also where cobra would answer it with help.
func dispatch(root *cobra.Command, args []string) (*cobra.Command, error) {
	// Cobra's own errors have no type, but all come before a command starts.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), checkNotEmpty(cmd))
		started = err == nil
		return err
	}
	var helpErr error
	help := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if words := cmd.Flags().Args(); cmd.HasSubCommands() && len(words) > 0 {
			helpErr = unknownMember(cmd, words[0])
		} else {
			help(cmd, args)
		}
	})
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	cmd, err := root.ExecuteC()
	if err != nil && !started {
		err = usageError{err}
	}
	return cmd, errors.Join(err, helpErr)
}

// checkNotEmpty refuses what an unset shell variable leaves, where that would
// pass for leaving the flag out.
func checkNotEmpty(cmd *cobra.Command) error {
	if f := cmd.Flag("device"); f != nil && f.Changed && (f.Value.String() == "" || f.Value.String() == "[]") {
		return errors.New("--device is empty")
	}
	return nil
}

// nounKey is the annotation that holds what a group calls its members.
const nounKey = "noun"

// makeGroup makes cmd a command that only leads to others, each called a noun.
func makeGroup(cmd *cobra.Command, noun string) {
	cmd.Annotations = map[string]string{nounKey: noun}
	cmd.SuggestionsMinimumDistance = 2
	cmd.InitDefaultHelpFlag() // or cobra would take the word after --help for its value
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return unknownMember(cmd, args[0])
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return usagef("no %s given; choose from %s", noun, members(cmd))
	}
	// The flags after a misspelt member are not what is wrong.
	cmd.SetFlagErrorFunc(func(failed *cobra.Command, err error) error {
		switch {
		case failed != cmd: // a member, which inherits this function
			return err
		case cmd.Flags().NArg() > 0:
			return unknownMember(cmd, cmd.Flags().Arg(0))
		default:
			return usagef("%w; first name the %s, one of %s", err, noun, members(cmd))
		}
	})
}

func members(group *cobra.Command) string {
	var names []string
	for _, member := range group.Commands() {
		if member.IsAvailableCommand() {
			names = append(names, member.Name())
		}
	}
	return strings.Join(names, ", ")
}

func unknownMember(group *cobra.Command, name string) error {
	noun := group.Annotations[nounKey]
	if near := group.SuggestionsFor(name); len(near) > 0 {
		return usagef("unknown %s %q; did you mean %s?", noun, name, strings.Join(near, " or "))
	}
	return usagef("unknown %s %q; choose from %s", noun, name, members(group))
}

// addHelpAndCompletion adds cobra's own two commands, and makes them refuse words
// that they do not know.
func addHelpAndCompletion(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = checkHelpTopic
		case "completion":
			makeGroup(cmd, "shell")
		}
	}
}

func checkHelpTopic(help *cobra.Command, words []string) error {
	topic, rest, err := help.Root().Find(words)
	switch {
	case err != nil || len(rest) == 0:
		return err
	case topic.HasSubCommands():
		return unknownMember(topic, rest[0])
	default:
		return usagef("unexpected argument %q: there is no help below '%s'", rest[0], topic.CommandPath())
	}
}
