package signature

import (
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"weir/detectors/disk"
	"weir/rules/signature/netset"
)

// Sources say where rules come from.
type Sources struct {
	// Paths holds files, and folders that are searched for *.rules.
	Paths []string
	// Classification is the path of a classification.config, or empty.
	Classification string
	Lists          *netset.Parser
	// Confined, if set, is a folder whose rules may name no file outside their own folder.
	Confined string
}

// Problem is why a rule was left out.
type Problem struct {
	File    string
	Line    int
	Keyword string
	Err     error
}

func (p *Problem) String() string {
	return fmt.Sprintf("%s:%d: %.40s: %v", p.File, p.Line, p.Keyword, p.Err)
}

// Set is the loaded rules. It is safe for concurrent use.
type Set struct {
	// Problems has an entry for each rule that was left out, in the order of the files.
	Problems []Problem
	// MD5, SHA1, SHA256 and Stores say what the rules need of files, and Scores names the detectors whose scores they read.
	MD5, SHA1, SHA256, Stores bool
	Scores                    []string
	// Classes holds those that ml.class names.
	Classes []string

	rules  []*Rule
	loader *loader
	grouping
}

// Len returns the number of loaded rules.
func (s *Set) Len() int { return len(s.rules) }

// loader holds what the rules of a Set share.
type loader struct {
	lists        *netset.Parser
	confined     string
	classes      map[string]class
	plainViews   [Buffers]view
	views, files sync.Map
	hostBits     *simplelru.LRU[hostBit, int64]
	filters      *counters
}

func newLoader(lists *netset.Parser, classes map[string]class) *loader {
	l := &loader{lists: lists, classes: classes, hostBits: newTable[hostBit, int64](), filters: newTable[counterKey, counter]()}
	for b := range l.plainViews {
		l.plainViews[b].buffer = Buffer(b)
	}
	return l
}

// memoised returns what create gives, which it calls once for each key.
func memoised[T any](table *sync.Map, key any, create func() (T, error)) (T, error) {
	once, known := table.Load(key)
	if !known {
		once, _ = table.LoadOrStore(key, sync.OnceValues(create))
	}
	return once.(func() (T, error))()
}

func (l *loader) view(v view, transformNames string) *view {
	if transformNames == "" {
		return &l.plainViews[v.buffer]
	}
	shared, _ := l.views.LoadOrStore(fmt.Sprint(v.buffer, transformNames), new(v))
	return shared.(*view)
}

// entry is a line of a rule file, and what came of it.
type entry struct {
	Problem
	text string
	// Rule is set unless Err is. bitRank orders it among those of its action.
	*Rule
	bitRank int
	lookups []*lookup
}

func (e *entry) read(l *loader) {
	p, culprit, err := l.parse(e.text, filepath.Dir(e.File))
	if e.Keyword, e.Err = culprit, err; err != nil {
		if strings.Contains(e.text, "\u00a0") {
			e.Err = fmt.Errorf("%w; the line has no-break spaces, which must be plain ones", err)
		}
		return
	}
	// What names a file cannot be read again later.
	if e.Rule, e.bitRank, e.lookups = p.Rule, p.bitRank(), p.lookups; p.file != nil || p.lookups != nil {
		e.compiled.Store(p.conditions)
	}
}

// Load reads rules. It fails if a file cannot be read; a rule that it cannot load is only a Problem.
func Load(from Sources) (*Set, error) {
	classes, err := readClasses(from.Classification)
	if err != nil {
		return nil, err
	}
	entries, err := readEntries(from.Paths)
	if err != nil {
		return nil, err
	}
	l := newLoader(from.Lists, classes)
	l.confined = from.Confined
	inParallel(len(entries), func(i int) { entries[i].read(l) })
	dropDuplicates(entries)
	return newSet(l, entries), nil
}

func inParallel(count int, do func(i int)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() {
			for i := int(next.Add(1) - 1); i < count; i = int(next.Add(1) - 1) {
				do(i)
			}
		})
	}
	group.Wait()
}

func readEntries(paths []string) (entries []entry, err error) {
	var files []string
	for _, root := range paths {
		found, err := ruleFiles(root)
		if err != nil {
			return nil, err
		}
		for _, path := range found {
			files = appendNew(files, filepath.Clean(path))
		}
	}
	for _, path := range files {
		lines, err := readLines(path)
		if err != nil {
			return nil, err
		}
		entries = slices.Grow(entries, len(lines))
		for _, l := range lines {
			entries = append(entries, entry{Problem: Problem{File: path, Line: l.number}, text: l.text})
		}
	}
	return entries, nil
}

func ruleFiles(root string) (files []string, err error) {
	for file, err := range disk.VisibleFiles(root) {
		if err != nil {
			return nil, err
		}
		if file.Path == root || strings.EqualFold(filepath.Ext(file.Path), ".rules") {
			files = append(files, file.Path)
		}
	}
	if files == nil {
		err = fmt.Errorf("%s holds no file named *.rules", root)
	}
	return files, err
}

// dropDuplicates keeps, of the rules with one SID, the first with the highest revision.
func dropDuplicates(entries []entry) {
	kept := make(map[ID]*entry, len(entries))
	for i := range entries {
		e := &entries[i]
		if e.Err != nil {
			continue
		}
		id := ID{e.GID, e.SID}
		other := kept[id]
		if other == nil || e.Rev > other.Rev {
			kept[id], e, other = e, other, e
		}
		if e != nil {
			e.Keyword, e.Err = "sid", fmt.Errorf("%d is also at %s:%d, which is kept", id.SID, other.File, other.Line)
		}
	}
}

func newSet(l *loader, entries []entry) *Set {
	var lookups []*lookup
	for i := range entries {
		if entries[i].Err == nil {
			lookups = append(lookups, entries[i].lookups...)
		}
	}
	joinDatasets(lookups)
	s := &Set{loader: l}
	var loaded []*entry
	for i := range entries {
		e := &entries[i]
		if e.Err == nil && slices.ContainsFunc(e.lookups, func(c *lookup) bool { return c.dataset == nil }) {
			e.Keyword, e.Err = "dataset", errors.New("no rule gives this dataset's type")
		}
		if e.Err != nil {
			s.Problems = append(s.Problems, e.Problem)
		} else {
			loaded = append(loaded, e)
		}
	}
	// Rules that set bits go before those that read them, so that both can match on one packet.
	slices.SortStableFunc(loaded, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.Action, b.Action), a.bitRank-b.bitRank, cmp.Compare(a.Priority, b.Priority))
	})
	for i, e := range loaded {
		e.index = int32(i)
		s.add(e.Rule)
	}
	s.prepare(s.rules)
	return s
}

func (p *parser) bitRank() int {
	switch {
	case p.writesBits && !p.readsBits:
		return 0
	case p.writesBits:
		return 1
	case p.readsBits:
		return 2
	}
	return 3
}

func (s *Set) add(r *Rule) {
	s.rules, s.Stores = append(s.rules, r), s.Stores || r.Stores
	if r.file != nil {
		s.SHA256 = s.SHA256 || r.file.digests>>sha256.Size&1 != 0
		s.MD5, s.SHA1 = s.MD5 || r.file.digests>>md5.Size&1 != 0, s.SHA1 || r.file.digests>>sha1.Size&1 != 0
	}
	if r.Models != nil {
		for _, score := range r.Models.scores {
			s.Scores = appendNew(s.Scores, score.detector)
		}
		for _, class := range r.Models.classes {
			s.Classes = appendNew(s.Classes, class)
		}
	}
}
