package console

import (
	"errors"
	"time"

	"weir/rules/suppress"
	"weir/sensor/console/index"
)

// Logs is what is shown.
type Logs struct {
	Index *index.Index
	// Title names the logs for the reader.
	Title        string
	Store        suppress.Store
	Suppressions *suppress.Watcher
}

type stateView struct {
	index.Overview
	Title string `json:"title"`
	// Loading is set until the logs have been read once. Problem says why they cannot be read now.
	Loading bool   `json:"loading"`
	Problem string `json:"problem"`

	Store        string            `json:"store"`
	Examples     string            `json:"examples"`
	Suppressions []suppressionView `json:"suppressions"`
	Dismissed    []byte            `json:"dismissed"`

	Report *reportView `json:"report,omitempty"`
}

type suppressionView struct {
	ID    string    `json:"id"`
	Text  string    `json:"text"`
	Added time.Time `json:"added"`
	Note  string    `json:"note"`
}

func viewOf(s *suppress.Suppression) suppressionView {
	return suppressionView{s.ID, s.String(), s.Added, s.Note}
}

// state leaves Dismissed to the caller.
func (l *Logs) state(set *suppress.Set) stateView {
	state := stateView{Overview: l.Index.Overview(), Title: l.Title, Store: string(l.Store), Examples: l.Store.Examples(), Suppressions: []suppressionView{}}
	if !set.Empty() {
		for i := range set.All {
			state.Suppressions = append(state.Suppressions, viewOf(&set.All[i]))
		}
	}
	return state
}

type alertView struct {
	*index.Alert
	// Refusal says why it cannot be marked false.
	Refusal string `json:"refusal"`
	// Narrow and Wide say what marking it would silence. Wide is empty unless it is about a page.
	Narrow []string `json:"narrow"`
	Wide   []string `json:"wide"`
	// Teaches is set if marking it saves an example.
	Teaches  bool              `json:"teaches"`
	Covering []suppressionView `json:"covering"`
}

func (l *Logs) alert(a *index.Alert) alertView {
	view := alertView{Alert: a, Wide: []string{}, Covering: []suppressionView{}}
	if a.Refusal != nil {
		view.Refusal = a.Refusal.Error()
		return view
	}
	wide := a.Sighting.Scopes(true)
	for i, scope := range a.Sighting.Scopes(false) {
		if view.Narrow = append(view.Narrow, scope.String()); wide[i].Pattern {
			view.Wide = append(view.Wide, wide[i].String())
		}
		view.Teaches = view.Teaches || scope.Lesson(a.Findings) != nil
	}
	for _, s := range l.Suppressions.Current().Covering(&a.Sighting) {
		view.Covering = append(view.Covering, viewOf(s))
	}
	return view
}

// MarkFalse stores the suppressions for an alert, and says how many examples it saved.
func (l *Logs) MarkFalse(id string, everyPath bool, note string) (added []suppress.Suppression, examples int, err error) {
	a, err := l.Index.Alert(id)
	if err != nil {
		return nil, 0, err
	}
	scopes := a.Sighting.Scopes(everyPath)
	switch {
	case a.Refusal != nil:
		return nil, 0, a.Refusal
	case everyPath && !scopes[0].Pattern:
		return nil, 0, errors.New("this alert is not about a path")
	}
	defer l.Suppressions.Refresh()
	return l.Store.Add(scopes, note, a.Findings)
}
