package history

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"

	"agentflow/internal/base/finding"
)

const schemaVersion = 1

// schema creates the tables. In records, the columns that a refresh or a filter reads for every row
// come before entry. A row of words has the same rowid as its record.
const schema = `
CREATE TABLE meta(name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE records(
	id INTEGER PRIMARY KEY, locator TEXT NOT NULL UNIQUE, stamp TEXT NOT NULL, absence TEXT NOT NULL, revised INTEGER NOT NULL,
	provider TEXT NOT NULL, modified INTEGER NOT NULL, workspaces TEXT NOT NULL, entry TEXT NOT NULL, note TEXT NOT NULL);
CREATE TABLE notes(name TEXT PRIMARY KEY, stamp TEXT NOT NULL, locator TEXT NOT NULL);
CREATE VIRTUAL TABLE words USING fts5(goal, outcome, details, names, tokenize = 'porter unicode61 remove_diacritics 2');
`

// A db is the SQLite file. It uses a rollback journal, which is deleted after each write. A
// write-ahead log would keep the bytes of forgotten sources.
type db struct {
	conn     *sqlite3.Conn
	path     string
	prepared map[string]*sqlite3.Stmt
	ready    bool
}

func openDB(ctx context.Context, path string) (*db, error) {
	// Create the file first, since SQLite would make it readable by all. The journal gets the same
	// mode.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(file.Chmod(0o600), file.Close()); err != nil {
		return nil, err
	}
	escaped := strings.ReplaceAll(url.QueryEscape(path), "+", "%20")
	uri := "file:" + escaped + "?modeof=" + escaped
	conn, err := sqlite3.OpenContext(sqlite3.WithMaxMemory(ctx, 2<<30), uri)
	if err != nil {
		return nil, err
	}
	conn.SetInterrupt(ctx)
	return &db{conn: conn, path: path, prepared: map[string]*sqlite3.Stmt{}}, conn.BusyTimeout(time.Minute)
}

// setUp configures the connection, once. It is separate from openDB because it fails on a damaged
// file, which must still be open for reset to repair it.
func (d *db) setUp() error {
	if d.ready {
		return nil
	}
	err := d.conn.Exec("SELECT 1 FROM sqlite_schema; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY")
	if err == nil {
		err = fts5.Register(d.conn)
	}
	d.ready = err == nil
	return err
}

func (d *db) close() error {
	for _, stmt := range d.prepared {
		_ = stmt.Close() // Close only repeats the error of the statement's last use.
	}
	return d.conn.Close()
}

// each runs a statement, and calls visit for each row of its result.
func (d *db) each(sql string, args []any, visit func(*sqlite3.Stmt) error) (err error) {
	stmt := d.prepared[sql]
	if stmt == nil {
		if stmt, _, err = d.conn.Prepare(sql); err != nil {
			return err
		}
		d.prepared[sql] = stmt
	}
	for i, arg := range args {
		switch arg := arg.(type) {
		case int64:
			err = errors.Join(err, stmt.BindInt64(i+1, arg))
		case bool:
			err = errors.Join(err, stmt.BindBool(i+1, arg))
		default:
			err = errors.Join(err, stmt.BindText(i+1, arg.(string)))
		}
	}
	for err == nil && stmt.Step() {
		err = visit(stmt)
	}
	resetErr := stmt.Reset()
	if err == nil {
		err = resetErr // Reset returns the error of the last step.
	}
	return err
}

func (d *db) exec(sql string, args ...any) error {
	return d.each(sql, args, func(*sqlite3.Stmt) error { return nil })
}

// texts returns the first column of a result.
func (d *db) texts(sql string, args ...any) (all []string, err error) {
	err = d.each(sql, args, func(row *sqlite3.Stmt) error {
		all = append(all, row.ColumnText(0))
		return nil
	})
	return all, err
}

// transact runs do in a transaction, so that all of its changes are made or none.
func (d *db) transact(do func() error) (err error) {
	tx, err := d.conn.BeginImmediate()
	if err != nil {
		return err
	}
	if err = do(); err == nil {
		err = tx.Commit()
	}
	if err != nil && !d.conn.GetAutocommit() {
		_ = tx.Rollback() // If this fails, SQLite replays the journal at the next open.
	}
	return err
}

func (d *db) meta(name string) (value string, err error) {
	values, err := d.texts("SELECT value FROM meta WHERE name = ?", name)
	if len(values) > 0 {
		value = values[0]
	}
	return value, err
}

func (d *db) setMeta(name, value string) error {
	return d.exec("REPLACE INTO meta VALUES(?, ?)", name, value)
}

// usable reports whether the file has this schema, and was made with this key.
func (d *db) usable(keyID string) (bool, error) {
	var version int
	err := d.each("PRAGMA user_version", nil, func(row *sqlite3.Stmt) error {
		version = row.ColumnInt(0)
		return nil
	})
	if version > schemaVersion {
		return false, finding.Finding{
			Code: finding.HistoryIndexNewer, Path: d.path,
			Problem: fmt.Sprintf("the index has version %d, and this agentflow knows version %d", version, schemaVersion),
			Next:    "upgrade agentflow; or delete that file, which holds nothing that a refresh cannot make again",
		}
	}
	if err != nil || version != schemaVersion {
		return false, err
	}
	if err := d.setUp(); err != nil {
		return false, err
	}
	madeWith, err := d.meta("key")
	return madeWith == keyID, err
}

// reset empties the file, however damaged it is, under SQLite's own locks.
func (d *db) reset(keyID string) error {
	if _, err := d.conn.Config(sqlite3.DBCONFIG_RESET_DATABASE, true); err != nil {
		return err
	}
	err := d.conn.Exec("VACUUM")
	_, offErr := d.conn.Config(sqlite3.DBCONFIG_RESET_DATABASE, false)
	if err != nil || offErr != nil {
		return errors.Join(err, offErr)
	}
	if err := d.setUp(); err != nil {
		return err
	}
	return d.transact(func() error {
		if err := d.conn.Exec(schema + fmt.Sprint("PRAGMA user_version = ", schemaVersion)); err != nil {
			return err
		}
		return d.setMeta("key", keyID)
	})
}

var errBadRow = errors.New("a row cannot be decoded")

// isDamage reports whether err means that the index is damaged. A plain SQL error counts: our
// statements are fixed, so such an error means that a table is missing or malformed.
func isDamage(err error) bool {
	return errors.Is(err, sqlite3.CORRUPT) || errors.Is(err, sqlite3.NOTADB) || errors.Is(err, sqlite3.ERROR) || errors.Is(err, errBadRow)
}
