package ledger

import (
	"encoding/json"

	"pinion/internal/rules/job"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

const (
	// keptLive is how much of the end of a step's output a slow reader can still have.
	keptLive = 8 << 20
	// A read stops at about this many bytes, or at this many pieces.
	readBytes  = 512 << 10
	readPieces = 200

	ofLiveStep = `project = $1 AND environment = $2 AND target = $3 AND attempt = $4 AND step = $5`
)

// AppendLog adds to the live log of a step. Adding a piece again changes nothing.
func (t *Tx) AppendLog(name target.Name, attempt int, step result.StepName, said job.Said) error {
	err := t.exec(`INSERT INTO live_logs (project, environment, target, attempt, step, position, piece) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT DO NOTHING`, name, attempt, step, said.End(), encode(livePiece{said.From, []byte(said.Text)}))
	if err != nil || said.End() <= keptLive {
		return err
	}
	return t.exec(`DELETE FROM live_logs WHERE `+ofLiveStep+` AND position < $6`, name, attempt, step, said.End()-keptLive)
}

// livePiece holds bytes, since JSON would repair a text that is not UTF-8, and so change its length.
type livePiece struct {
	From int64  `json:"from"`
	Text []byte `json:"text"`
}

// LiveLog reads on from a position, up to the next gap. Its text is "" if there is nothing more.
func (t *Tx) LiveLog(name target.Name, attempt int, step result.StepName, after int64) (job.Said, error) {
	var data, text []byte
	from := after
	err := t.each(`SELECT piece FROM live_logs WHERE `+ofLiveStep+` AND position > $6 AND position <= $7 + (
		SELECT min(position) FROM live_logs WHERE `+ofLiveStep+` AND position > $6) ORDER BY position LIMIT $8`,
		list(name, attempt, step, after, int64(readBytes), readPieces), list(&data), func() error {
			var piece livePiece
			err := json.Unmarshal(data, &piece)
			if len(text) == 0 {
				from = piece.From
			}
			if piece.From == from+int64(len(text)) {
				text = append(text, piece.Text...)
			}
			return err
		})
	return job.Said{From: from, Text: string(text)}, err
}

// DropLiveLogs forgets those of a Target. The log of each step stays with its run's results.
func (t *Tx) DropLiveLogs(name target.Name) error {
	return t.exec(`DELETE FROM live_logs WHERE project = $1 AND environment = $2 AND target = $3`, name)
}
