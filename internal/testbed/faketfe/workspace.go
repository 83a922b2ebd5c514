package faketfe

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// Variable is one of the workspace's. Category is terraform or env.
type Variable struct {
	Key, Value, Category string
	HCL, Sensitive       bool
}

// AddVariable makes a variable as a person would. The journal does not show it.
func (s *Server) AddVariable(v Variable) {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	s.variables = append(s.variables, v)
}

// Variables lists the workspace's variables, the oldest first.
func (s *Server) Variables() []Variable {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	return slices.Clone(s.variables)
}

// SetOutputs gives the workspace a state with these outputs, of which the named ones are sensitive.
func (s *Server) SetOutputs(values map[string]any, sensitive ...string) {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	s.outputs, s.processing = []object{}, false
	// The service blanks sensitive values here. They are sent, so that a test can show that no client relies on that.
	for _, name := range slices.Sorted(maps.Keys(values)) {
		s.outputs = append(s.outputs, object{
			"id": "wsout-" + name, "type": "state-version-outputs",
			"attributes": object{"name": name, "value": values[name], "sensitive": slices.Contains(sensitive, name)},
		})
	}
}

// DelayOutputs gives the workspace a state whose outputs are still being extracted, until SetOutputs.
func (s *Server) DelayOutputs() {
	s.Mu.Lock()
	defer s.Mu.Unlock()
	s.outputs, s.processing = []object{}, true
}

func (s *Server) getWorkspace(w http.ResponseWriter, _ *http.Request) {
	state := object{"data": nil}
	if s.outputs != nil {
		state["data"] = object{"id": "sv-Current", "type": "state-versions"}
	}
	answer(w, http.StatusOK, object{"data": object{
		"id": workspaceID, "type": "workspaces",
		"attributes":    object{"name": Workspace, "execution-mode": "remote"},
		"relationships": object{"current-state-version": state, "outputs": object{"data": []object{}}},
	}})
}

func (s *Server) listOutputs(w http.ResponseWriter, r *http.Request) {
	switch {
	case s.outputs == nil:
		refuse(w, http.StatusNotFound, "not found")
	case s.processing:
		refuse(w, http.StatusServiceUnavailable, "service unavailable")
	default:
		answerPage(w, r, s.outputs)
	}
}

func variableID(index int) string { return fmt.Sprintf("var-%016d", index+1) }

func (s *Server) variable(index int) object {
	v := s.variables[index]
	attributes := object{"key": v.Key, "value": v.Value, "category": v.Category, "hcl": v.HCL, "sensitive": v.Sensitive}
	if v.Sensitive {
		attributes["value"] = nil
	}
	return object{"id": variableID(index), "type": "vars", "attributes": attributes}
}

// listVariables is not paged.
func (s *Server) listVariables(w http.ResponseWriter, _ *http.Request) {
	list := []object{}
	for i := range s.variables {
		list = append(list, s.variable(i))
	}
	answer(w, http.StatusOK, object{"data": list})
}

// readVariable lays the request's attributes over v.
func readVariable(r *http.Request, v Variable) (Variable, bool) {
	var body struct {
		Data struct {
			Type       string
			Attributes *Variable
		}
	}
	body.Data.Attributes = &v
	err := json.NewDecoder(r.Body).Decode(&body)
	return v, err == nil && body.Data.Type == "vars" && v.Key != "" && (v.Category == "terraform" || v.Category == "env")
}

func (s *Server) createVariable(w http.ResponseWriter, r *http.Request) {
	v, valid := readVariable(r, Variable{})
	if !valid || slices.ContainsFunc(s.variables, func(old Variable) bool { return old.Key == v.Key && old.Category == v.Category }) {
		refuse(w, http.StatusUnprocessableEntity, "invalid attribute")
		return
	}
	s.variables, s.Journal = append(s.variables, v), append(s.Journal, CreateVariable+" "+v.Key)
	answer(w, http.StatusCreated, object{"data": s.variable(len(s.variables) - 1)})
}

func (s *Server) updateVariable(w http.ResponseWriter, r *http.Request) {
	for i, old := range s.variables {
		if variableID(i) != r.PathValue("id") {
			continue
		}
		v, valid := readVariable(r, old)
		if !valid || old.Sensitive && !v.Sensitive {
			refuse(w, http.StatusUnprocessableEntity, "invalid attribute")
			return
		}
		s.variables[i], s.Journal = v, append(s.Journal, UpdateVariable+" "+v.Key)
		answer(w, http.StatusOK, object{"data": s.variable(i)})
		return
	}
	refuse(w, http.StatusNotFound, "not found")
}
