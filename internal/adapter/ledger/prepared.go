package ledger

import (
	"context"
	"database/sql"
	"sync"
)

// longestPrepared bounds how many statements are kept, since one that lists Targets has another text for each count of them.
const longestPrepared = 700

// prepared keeps the statements of a SQLite pool, whose driver would parse each one at every use. PostgreSQL's driver keeps its own.
// A nil one keeps none.
type prepared struct {
	db *sql.DB

	mu sync.Mutex
	// byText has nil for a statement that is due or being prepared.
	byText map[string]*sql.Stmt
	due    []string
}

func newPrepared(db *sql.DB) *prepared { return &prepared{db: db, byText: map[string]*sql.Stmt{}} }

// find returns nil for a new statement. It cannot prepare one, since the caller's transaction may have the pool's only connection.
func (p *prepared) find(text string) *sql.Stmt {
	if p == nil || len(text) > longestPrepared {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	statement, known := p.byText[text]
	if !known {
		p.byText[text], p.due = nil, append(p.due, text)
	}
	return statement
}

// catchUp prepares the statements that find has missed. Call it outside any transaction.
func (p *prepared) catchUp(ctx context.Context) {
	if p == nil {
		return
	}
	p.mu.Lock()
	due := p.due
	p.due = nil
	p.mu.Unlock()
	for _, text := range due {
		statement, err := p.db.PrepareContext(ctx, text) // Closing the pool closes it.
		p.mu.Lock()
		if p.byText[text] = statement; err != nil {
			delete(p.byText, text) // Its next use runs it unprepared, and reports any fault.
		}
		p.mu.Unlock()
	}
}

// session is a transaction that uses prepared statements where it can.
type session struct {
	tx       *sql.Tx
	prepared *prepared
}

func (s session) ExecContext(ctx context.Context, text string, args ...argument) (sql.Result, error) {
	if statement := s.prepared.find(text); statement != nil {
		return s.tx.StmtContext(ctx, statement).ExecContext(ctx, args...)
	}
	return s.tx.ExecContext(ctx, text, args...)
}

func (s session) QueryContext(ctx context.Context, text string, args ...argument) (*sql.Rows, error) {
	if statement := s.prepared.find(text); statement != nil {
		return s.tx.StmtContext(ctx, statement).QueryContext(ctx, args...)
	}
	return s.tx.QueryContext(ctx, text, args...)
}
