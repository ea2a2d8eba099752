package sqlstore

import "errors"

// take returns a connection that no other lane is using.
func (w *writer) take() (*session, error) {
	w.mu.Lock()
	if last := len(w.idle) - 1; last >= 0 {
		defer w.mu.Unlock()
		tx := w.idle[last]
		w.idle = w.idle[:last]
		return tx, nil
	}
	w.mu.Unlock()
	return w.connect()
}

func (w *writer) giveBack(tx *session) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.idle = append(w.idle, tx)
}

// abandon leaves no transaction open. When a server fails, all connections to it
// are given up: they may be silent, or lead to what has become a standby.
func (w *writer) abandon(tx *session, failure error) {
	if (w.dialect.Server == nil || w.dialect.IsBusy(failure)) && tx.rollBack() == nil {
		w.giveBack(tx)
		return
	}
	_, _ = tx.close(), w.closeIdle() // the failure that led here is the one to report
}

func (w *writer) closeIdle() (err error) {
	w.mu.Lock()
	idle := w.idle
	w.idle = nil
	w.mu.Unlock()
	for _, tx := range idle {
		err = errors.Join(err, tx.close())
	}
	return err
}
