package ledger

import (
	"encoding/json"
	"errors"
	"time"

	"pinion/internal/rules/job"
	"pinion/internal/rules/pipeline"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

// Promotions are kept under no environment, and under no Target's name.
var Promotions = Kind[job.Promotion]{"promotion"}

// In is the same transaction on another environment of the project. It may write there only after Lock.
func (t *Tx) In(env target.Environment) *Tx {
	other := *t
	other.scope.Environment = env
	return &other
}

// Lock keeps other writers out of the environment until the transaction ends.
func (t *Tx) Lock() error {
	if !t.postgres {
		return nil // SQLite has one writer.
	}
	return t.exec(`SELECT pg_advisory_xact_lock(hashtext($1), hashtext($2))`)
}

// Kept reads what is remembered of each environment of the project.
func (t *Tx) Kept() (map[target.Environment]record.Environment, error) {
	var env target.Environment
	var body []byte
	all := map[target.Environment]record.Environment{}
	return all, failure(scan(t.ctx, t.tx, `SELECT environment, body FROM environments WHERE project = $1`, list(t.scope.Project), list(&env, &body), func() error {
		var kept record.Environment
		err := json.Unmarshal(body, &kept)
		all[env] = kept
		return err
	}))
}

// Amend changes what is remembered of this environment.
func (t *Tx) Amend(change func(*record.Environment)) error {
	all, err := t.Kept()
	kept := all[t.scope.Environment]
	if change(&kept); err != nil || kept.Equal(all[t.scope.Environment]) {
		return err
	}
	return t.exec(`INSERT INTO environments (project, environment, body) VALUES ($1, $2, $3)
		ON CONFLICT (project, environment) DO UPDATE SET body = $3`, encode(kept))
}

// Fill gives a view the ledger's part, for every environment of its catalogs. A transaction on an environment whose turn
// has come needs no records, and reads none.
func (t *Tx) Fill(v *pipeline.View) (err error) {
	v.Now, v.Records = t.Now, map[target.Environment]record.Records{}
	if v.Kept, err = t.Kept(); err != nil || v.HasTurn(t.scope.Environment) {
		return err
	}
	for env := range v.Catalogs {
		if v.Records[env], err = t.In(env).Records(); err != nil {
			return err
		}
	}
	return nil
}

// MoveHistory gives a Target's ended attempts to another environment.
func (t *Tx) MoveHistory(name target.Name, to target.Environment) error {
	for _, table := range []string{"attempts", "steps", "decisions"} {
		if err := t.exec(`UPDATE `+table+` SET environment = $4 WHERE project = $1 AND environment = $2 AND target = $3`, name, to); err != nil {
			return err
		}
	}
	return nil
}

// PromotionAsked is when the promotion that started an Apply of this environment was asked for. It is zero if none did.
func (t *Tx) PromotionAsked(apply result.RunID) (time.Time, error) {
	var key result.RunKey
	var keys []result.RunKey
	project := t.In("")
	err := project.each(`SELECT run, execution FROM executions WHERE project = $1 AND environment = $2 ORDER BY ended, started_at DESC`,
		nil, list(&key.Run, &key.Execution), func() error { keys = append(keys, key); return nil })
	for i := 0; i < len(keys) && err == nil; i++ {
		var p job.Promotion
		p, _, err = Promotions.Get(project, keys[i], "")
		if stage := p.Stage(t.scope.Environment); stage != nil && stage.Apply == apply {
			return p.Run.AskedAt(), err
		}
	}
	return time.Time{}, err
}

// Applies reads the results of a promotion's Applies, as far as they have ended.
func (t *Tx) Applies(p job.Promotion) (map[result.RunID]result.Run, error) {
	applies := map[result.RunID]result.Run{}
	for _, stage := range p.Stages {
		if stage.Apply == "" {
			continue
		}
		in := t.In(stage.Environment)
		key, err := in.Newest(stage.Apply)
		ended, found, unread := Summaries.Get(in, key, "")
		if err := errors.Join(err, unread); err != nil {
			return nil, err
		} else if found && ended.Revision == p.Run.Revision {
			applies[stage.Apply] = ended
		}
	}
	return applies, nil
}
