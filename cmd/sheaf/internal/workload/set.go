package workload

import (
	"embed"
	"encoding/json"
	"fmt"
	"slices"
)

// A Set names workloads that are summed up together.
type Set string

// The sets that Sheaf is compared with its peers on.
const (
	Large    Set = "large"    // calls that run at the rate of memory, and two small ones
	Everyday Set = "everyday" // calls of the sizes that training and serving steps have
	Prepared Set = "prepared" // Everyday's scatters and gradients of gathers, by a prepared index
	Jobs     Set = "jobs"     // training steps, graph layers and routing to experts
	Serve    Set = "serve"    // lookups in quantised tables
)

// Sets lists every set.
func Sets() []Set { return []Set{Large, Everyday, Prepared, Jobs, Serve} }

//go:embed sets
var files embed.FS

// Load returns the workloads of the sets that have the given size.
func Load(size Size, sets ...Set) ([]Spec, error) {
	var all []Spec
	for _, set := range sets {
		specs, err := set.load(size)
		if err != nil {
			return nil, fmt.Errorf("the %s workloads: %w", set, err)
		}
		all = append(all, specs...)
	}
	return all, nil
}

func (set Set) load(size Size) ([]Spec, error) {
	if set == Prepared {
		specs, err := Everyday.load(size)
		return byPreparedIndex(specs), err
	}
	text, err := files.ReadFile("sets/" + string(set) + ".json")
	if err != nil {
		return nil, err
	}
	var entries []struct {
		Spec
		CPU Shapes `json:"cpu"`
		GPU Shapes `json:"gpu"`
	}
	if err := json.Unmarshal(text, &entries); err != nil {
		return nil, err
	}
	var specs []Spec
	for _, e := range entries {
		e.Shapes = e.CPU
		if size == GPU {
			e.Shapes = e.GPU
		}
		if e.X != nil {
			specs = append(specs, e.Spec)
		}
	}
	return specs, nil
}

// byPreparedIndex keeps the calls that write by an index, and has each prepare it.
func byPreparedIndex(specs []Spec) []Spec {
	specs = slices.DeleteFunc(specs, func(w Spec) bool {
		_, grad := w.read()
		return w.Index == nil || !grad && !w.inPlace()
	})
	for i := range specs {
		specs[i].Name += "/prepared"
		specs[i].Prepared = true
	}
	return specs
}
