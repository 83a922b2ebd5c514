package ledger

import (
	"context"

	"pinion/internal/rules/target"
)

// Environments lists those in which a project has had a run.
func (l *Ledger) Environments(ctx context.Context, project target.Project) ([]target.Environment, error) {
	ids, err := l.identify(ctx, `WITH RECURSIVE `+environmentsIn("executions", `SELECT CAST($1 AS TEXT), CAST('' AS TEXT)`)+` ORDER BY environment`, project)
	environments := make([]target.Environment, len(ids))
	for i, id := range ids {
		environments[i] = id.Environment
	}
	return environments, err
}

// Scopes lists every environment that has a Target's record, of any project.
func (l *Ledger) Scopes(ctx context.Context) ([]target.Scope, error) {
	ids, err := l.identify(ctx, `WITH RECURSIVE projects (name) AS (SELECT min(project) FROM records
		UNION ALL SELECT (SELECT min(project) FROM records WHERE project > name) FROM projects WHERE name IS NOT NULL),
		`+environmentsIn("records", `SELECT name, CAST('' AS TEXT) FROM projects`))
	scopes := make([]target.Scope, len(ids))
	for i, id := range ids {
		scopes[i] = id.Scope
	}
	return scopes, err
}

// environmentsIn ends a recursive query for the environments in a table, given one for each project with "". It jumps from
// one environment to the next, where DISTINCT would read every row.
func environmentsIn(table, projects string) string {
	return `found (project, environment) AS (` + projects + ` UNION ALL SELECT found.project, (
			SELECT min(t.environment) FROM ` + table + ` AS t WHERE t.project = found.project AND t.environment > found.environment)
		FROM found WHERE found.environment IS NOT NULL) SELECT project, environment, '' FROM found WHERE environment <> ''`
}

func (l *Ledger) identify(ctx context.Context, query string, args ...argument) (ids []target.ID, err error) {
	var id target.ID
	err = scan(ctx, l.reader, query, args, list(&id.Project, &id.Environment, &id.Name), func() error { ids = append(ids, id); return nil })
	return ids, failure(err)
}
