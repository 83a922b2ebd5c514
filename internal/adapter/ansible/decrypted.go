package ansible

import (
	"bytes"
	"encoding/json"
	"io"
	"os"

	"pinion/internal/platform/mask"
)

const (
	vaultPlugin   = "pinion_vault"
	decryptedFile = "decrypted.jsonl"
)

// decrypted follows the file in which our plugin reports what ansible-vault has decrypted.
type decrypted struct {
	file    *os.File
	secrets *mask.Set
	// partial is a line whose end has not been read yet.
	partial []byte
}

// Write takes nothing from the output. It learns what has been reported so far, which covers all that the output
// can hold, and so has to come before the writer that masks.
func (d *decrypted) Write(output []byte) (int, error) {
	d.learn()
	return len(output), nil
}

func (d *decrypted) learn() {
	more, _ := io.ReadAll(d.file) // What is not read now is read the next time.
	d.partial = append(d.partial, more...)
	whole := bytes.LastIndexByte(d.partial, '\n') + 1
	for line := range bytes.Lines(d.partial[:whole]) {
		var secret struct{ Values, Content []byte }
		_ = json.Unmarshal(line, &secret) // The plugin fails the decryption whose line it could not write.
		d.secrets.Add(string(secret.Values))
		d.secrets.AddFile(string(secret.Content))
	}
	d.partial = d.partial[whole:]
}
