package runs

import (
	"context"
	"crypto/rand"
	"maps"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/notice"
	"pinion/internal/rules/target"
)

// sendingMarks are stored in the ledger while a notice is being sent. They equal no notice's digest, so if the worker dies,
// the next try sends it again.
func sendingMarks(news notice.Told) notice.Told {
	marks, mark := notice.Told{}, digest.Of(rand.Text())
	for topic := range news {
		marks[topic] = mark
	}
	return marks
}

// replaceMarks stores what has now been sent, apart from the topics that a later run has taken up.
func (r *Runs) replaceMarks(ctx context.Context, scope target.Scope, marks, said notice.Told) error {
	return r.Ledger.Update(context.WithoutCancel(ctx), scope, func(tx *ledger.Tx) error {
		now, err := tx.Told()
		if err != nil {
			return err
		}
		own := maps.Clone(said)
		maps.DeleteFunc(own, func(topic notice.Topic, _ digest.Digest) bool { return now[topic] != marks[topic] })
		return tx.Tell(own)
	})
}
