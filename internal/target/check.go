package target

import (
	"encoding/json"
	"fmt"
	"regexp"
	"time"
)

// Check is one entry of the verify block: an HTTP request or a command.
type Check struct {
	HTTP     string        `json:"http,omitempty"`
	Status   int           `json:"status,omitempty"`
	Command  []string      `json:"command,omitempty"`
	Contains string        `json:"contains,omitempty"`
	Retries  int           `json:"retries"`
	Interval time.Duration `json:"interval"`
	Timeout  time.Duration `json:"timeout"`
}

var outputHole = regexp.MustCompile(`\$\{outputs\.([\w-]+)\}`)

// Fill replaces each ${outputs.NAME} with that output: a string as it is, and anything else as JSON.
func (c Check) Fill(outputs Values) (_ Check, err error) {
	fill := func(text string) string {
		return outputHole.ReplaceAllStringFunc(text, func(hole string) string {
			name := outputHole.FindStringSubmatch(hole)[1]
			value, text := outputs[name], ""
			if value == nil {
				err = fmt.Errorf("the Target has no output %s", name)
				return hole
			}
			if json.Unmarshal(value, &text) != nil {
				return string(value)
			}
			return text
		})
	}
	command := c.Command
	c.HTTP, c.Contains, c.Command = fill(c.HTTP), fill(c.Contains), nil
	for _, word := range command {
		c.Command = append(c.Command, fill(word))
	}
	return c, err
}
