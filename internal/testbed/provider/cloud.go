package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

type operation string

const (
	opRead   operation = "read"
	opCreate operation = "create"
	opUpdate operation = "update"
	opDelete operation = "delete"
)

// cloud is the folder that holds the objects, the journal and the faults.
type cloud string

type object struct {
	ID           string  `json:"id"`
	Name         string  `json:"name"`
	Generation   *string `json:"generation,omitempty"`
	Value        *string `json:"value,omitempty"`
	SecretSHA256 string  `json:"secret_sha256,omitempty"`
}

func (c cloud) file(name string) string { return filepath.Join(string(c), name) }

func (c cloud) objectFile(id string) string { return filepath.Join(string(c), "objects", id) }

func (c cloud) load(id string) (object, error) {
	var found object
	text, err := os.ReadFile(c.objectFile(id))
	if err == nil {
		err = json.Unmarshal(text, &found)
	}
	return found, err
}

func (c cloud) store(op operation, o object) error {
	text, err := json.Marshal(o)
	if err != nil {
		return err
	}
	if err := c.publish(c.objectFile(o.ID), append(text, '\n')); err != nil {
		return err
	}
	return c.journal(op, o)
}

func (c cloud) remove(o object) error {
	if err := os.Remove(c.objectFile(o.ID)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return c.journal(opDelete, o)
}

// journal makes a single appending write, so that the lines of parallel providers never mix.
func (c cloud) journal(op operation, o object) error {
	file, err := os.OpenFile(c.file("journal"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, op, o.Name, o.ID)
	return errors.Join(err, file.Close())
}

// publish makes a file appear whole, since tests poll for it.
func (c cloud) publish(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	draft := c.file(".draft-" + rand.Text())
	if err := os.WriteFile(draft, content, 0o644); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
