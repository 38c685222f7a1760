package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sheaf/sheaf/device"
)

// A deviceReport is one device, or the reason that it is not here.
type deviceReport struct {
	Name        string          `json:"name"`
	Available   bool            `json:"available"`
	Reason      string          `json:"reason,omitempty"`
	Model       string          `json:"model,omitempty"`
	Driver      string          `json:"driver,omitempty"`
	Platform    device.Platform `json:"platform,omitempty"`
	Memory      int64           `json:"memory_bytes,omitempty"`
	HostMemory  bool            `json:"host_memory,omitempty"`
	InexactSums bool            `json:"inexact_sums,omitempty"`
}

func newDevicesCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "devices",
		Short: "List the devices that are here, and say why the others are not",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var reports []deviceReport
			for _, name := range device.Names() {
				reports = append(reports, probeDevice(name))
			}
			if !asJSON {
				return printDevices(cmd.OutOrStdout(), reports)
			}
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(reports)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	return cmd
}

func probeDevice(name string) deviceReport {
	dev, err := device.Open(name)
	if err != nil {
		return deviceReport{Name: name, Reason: err.Error()}
	}
	defer dev.Close()
	info := dev.Info()
	return deviceReport{
		Name: info.Name, Available: true, Model: info.Model, Driver: info.Driver, Platform: info.Platform,
		Memory: info.Memory, HostMemory: info.HostMemory, InexactSums: info.InexactSums,
	}
}

func printDevices(w io.Writer, reports []deviceReport) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, r := range reports {
		fmt.Fprintf(table, "%s\t%s\n", r.Name, r.summary())
	}
	return table.Flush()
}

func (r deviceReport) summary() string {
	if !r.Available {
		return strings.Join(strings.Fields(r.Reason), " ")
	}
	facts := []string{r.Model}
	if r.Memory > 0 {
		facts = append(facts, byteCount(float64(r.Memory)))
	}
	facts = append(facts, r.Driver, string(r.Platform))
	if r.InexactSums {
		facts = append(facts, "float sums are not bit-exact")
	}
	return strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), ", ")
}
