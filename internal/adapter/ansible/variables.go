package ansible

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// literal is a string that Ansible never evaluates as Jinja.
type literal string

func (l literal) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{"__ansible_unsafe": string(l)})
}

// variables are the extra variables. Nothing in a repository outranks them, which is why ssh's options are here.
func (w *workspace) variables() ([]byte, error) {
	variables, err := literals(w.run.Vars)
	if err != nil {
		return nil, err
	}
	variables["ansible_ssh_args"] = json.RawMessage(`"{{ _pinion_pinned | default(_pinion_unpinned) }}"`)
	variables["_pinion_unpinned"] = literal(w.unpinnedArgs())
	return json.Marshal(variables)
}

// facts are what the facts plugin reads.
func (w *workspace) facts() ([]byte, error) {
	facts, err := literals(w.run.Facts)
	if err != nil {
		return nil, err
	}
	return json.Marshal(struct {
		Facts        map[string]json.Marshaler `json:"facts"`
		BeatDefaults bool                      `json:"beat_defaults"`
	}{facts, w.run.FactsBeatDefaults})
}

func literals(values map[string]json.RawMessage) (map[string]json.Marshaler, error) {
	variables := map[string]json.Marshaler{}
	for name, value := range values {
		if name == "ansible_ssh_args" {
			return nil, errors.New("the variable ansible_ssh_args is reserved by Pinion: use ansible_ssh_common_args")
		}
		if strings.HasPrefix(name, "_pinion_") || strings.HasPrefix(name, "__ansible_") || holdsJinja(name) {
			return nil, fmt.Errorf("%q cannot name a variable: rename it", name)
		}
		if !json.Valid(value) {
			return nil, fmt.Errorf("the variable %s is not valid JSON", name)
		}
		var err error
		if variables[name], err = literally(value); err != nil {
			return nil, fmt.Errorf("the variable %s: %w", name, err)
		}
	}
	return variables, nil
}

// literally marks every string in a valid JSON value as literal. It keeps the order of keys and the digits of numbers.
func literally(value json.RawMessage) (json.RawMessage, error) {
	var marked []byte
	for {
		quote := bytes.IndexByte(value, '"')
		if quote < 0 {
			return append(marked, value...), nil
		}
		var text string
		decoder := json.NewDecoder(bytes.NewReader(value[quote:]))
		if err := decoder.Decode(&text); err != nil {
			return nil, err
		}
		end := quote + int(decoder.InputOffset())
		isKey := bytes.HasPrefix(bytes.TrimLeft(value[end:], " \t\r\n"), []byte(":"))
		switch {
		case !isKey:
			marked = fmt.Appendf(marked, `%s{"__ansible_unsafe":%s}`, value[:quote], value[quote:end])
		case strings.HasPrefix(text, "__ansible_"):
			return nil, errors.New("Ansible takes a key that starts with __ansible_ as an instruction: rename the key")
		default:
			marked = append(marked, value[:end]...)
		}
		value = value[end:]
	}
}

func holdsJinja(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%") || strings.Contains(text, "{#")
}
