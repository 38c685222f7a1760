package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sheaf/sheaf/cmd/sheaf/internal/arrayprint"
	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/tensor"
	"github.com/sheaf/sheaf/tensorfile"
)

func newShowCommand() *cobra.Command {
	var values bool
	cmd := &cobra.Command{
		Use:   "show FILE[:NAME]",
		Short: "List a file's tensors",
		Long: `List the name, dtype, shape and size of each tensor in a .npy, .npz,
safetensors or GGUF file, or behind an index of safetensors shards. A quantised
tensor is listed with its format and its decoded shape.`,
		Example: "  sheaf show model.safetensors\n  sheaf show --values model.safetensors:lm_head.weight",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usagef("show takes one FILE, not %d", len(args))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd.OutOrStdout(), parseInput(args[0]), values)
		},
	}
	cmd.Flags().BoolVar(&values, "values", false, "print one tensor's values instead, as NumPy would")
	return cmd
}

func show(w io.Writer, spec fileSpec, values bool) error {
	file, err := tensorfile.Open(spec.path)
	if err != nil {
		return err
	}
	defer file.Close()
	if values {
		return printValues(w, file, spec.name)
	}
	entries := file.Entries()
	if spec.name != "" {
		entries = slices.DeleteFunc(entries, func(e tensorfile.Entry) bool { return e.Name != spec.name })
		if len(entries) == 0 {
			_, err := file.Tensor(spec.name) // which says what the file does hold
			return err
		}
	}
	return cmp.Or(printEntries(w, entries), firstDamage(file, entries))
}

func printValues(w io.Writer, file *tensorfile.File, name string) error {
	t, format, err := readTensor(file, name)
	if err != nil {
		return err
	}
	text, err := arrayprint.SprintDecoded(cpu.Stream(), t, format)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, text)
	return err
}

func printEntries(w io.Writer, entries []tensorfile.Entry) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tDTYPE\tSHAPE\tSIZE")
	for _, e := range entries {
		dtype, shape, size := "-", "-", float64(e.DType.Size())
		if size > 0 {
			dtype = e.DType.String()
		}
		for _, n := range e.Shape {
			size *= float64(n)
		}
		if e.Format != tensor.Plain {
			dtype = e.Format.String()
		}
		if decoded, err := arrayprint.DecodedShape(e.Shape, e.Format); e.Shape != nil && err == nil {
			shape = strings.ReplaceAll(fmt.Sprint(decoded), " ", ",")
		}
		last := byteCount(size)
		if e.Err != nil {
			last = "(" + e.Err.Error() + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", displayName(e.Name), dtype, shape, last)
	}
	return table.Flush()
}

// firstDamage tells a broken file from one that only holds what Sheaf lacks.
func firstDamage(file *tensorfile.File, entries []tensorfile.Entry) error {
	for _, e := range entries {
		if e.Err != nil && !errors.Is(e.Err, errors.ErrUnsupported) {
			_, err := file.Tensor(e.Name) // e.Err, with the file and the name
			return err
		}
	}
	return nil
}

// displayName quotes a name that could drive a terminal or pass for another,
// and cuts one so long that it would widen every row.
func displayName(name string) string {
	const longest = 256
	if len(name) > longest {
		return strconv.Quote(name[:longest]) + "..."
	}
	if quoted := strconv.Quote(name); quoted != `"`+name+`"` || name != strings.TrimSpace(name) || name == "-" {
		return quoted
	}
	return cmp.Or(name, "-")
}

// byteCount writes a size for people.
func byteCount(bytes float64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%.0f B", bytes)
	}
	units := []string{"KiB", "MiB", "GiB", "TiB"}
	for bytes /= 1024; bytes >= 1024 && len(units) > 1; bytes /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %s", bytes, units[0])
}
