package state

import (
	"bytes"
	"encoding/json"
)

type plannedModule struct {
	Resources []struct {
		Mode, Type string
		Values     json.RawMessage
	} `json:"resources"`
	Children []plannedModule `json:"child_modules"`
}

// PlannedReads lists the other states that were read for a plan, given its JSON. It lacks those that only the apply will read.
func PlannedReads(plan []byte) []Read {
	if !bytes.Contains(plan, []byte("terraform_remote_state")) {
		return nil
	}
	var file struct {
		Prior struct {
			Values struct {
				Root plannedModule `json:"root_module"`
			} `json:"values"`
		} `json:"prior_state"`
	}
	_ = json.Unmarshal(plan, &file) // What has another shape leads to no known state.
	return file.Prior.Values.Root.reads()
}

func (m plannedModule) reads() (reads []Read) {
	for _, r := range m.Resources {
		var read Read
		if r.Mode == "data" && r.Type == "terraform_remote_state" && json.Unmarshal(r.Values, &read) == nil {
			reads = append(reads, read)
		}
	}
	for _, child := range m.Children {
		reads = append(reads, child.reads()...)
	}
	return reads
}
