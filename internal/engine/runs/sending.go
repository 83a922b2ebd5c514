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

// sending stands in the ledger for news that is on its way. It equals nothing that can be said, so if the worker dies,
// the next try finds the news untold.
func sending(news notice.Told) notice.Told {
	marks, mark := notice.Told{}, digest.Of(rand.Text())
	for topic := range news {
		marks[topic] = mark
	}
	return marks
}

// settle replaces those marks with what has now been said, apart from the topics that a later run has taken up.
func (r *Runs) settle(ctx context.Context, scope target.Scope, marks, said notice.Told) error {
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
