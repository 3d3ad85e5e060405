// Package pcre matches Perl-style regular expressions on bytes.
//
// The library works on Unicode text. So that no byte above 127 has a case or is a letter,
// those stand for characters of the private use area, in patterns and subjects alike.
package pcre

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/dlclark/regexp2/v2/syntax"

	"weir/rules/signature/literal"
)

const (
	// TimeLimit ends a search that backtracks without end.
	TimeLimit = 100 * time.Millisecond
	// stackLimit lets a group repeat for each byte of the longest subject.
	stackLimit = 1 << 20
	highBytes  = 0xE000
)

func init() { regexp2.SetTimeoutCheckPeriod(TimeLimit / 4) }

// Flags are the letters that may follow a pattern.
const Flags = "ismxAEG"

// Regexp is compiled when it is first used. It is safe for concurrent use.
type Regexp struct {
	compiled compiled
	// words and fragments must each match somewhere if the whole does.
	words     []literal.Needle
	fragments []compiled
	// LooksAhead is set if more bytes at the subject's end could undo a match.
	LooksAhead bool
	// AtStart is set if a match can only begin at the subject's start.
	AtStart bool
}

// Parse checks a pattern. flags holds letters of Flags.
func Parse(pattern, flags string) (*Regexp, error) {
	t := translator{rest: pattern, ungreedy: strings.Contains(flags, "G"), strictEnd: strings.Contains(flags, "E") && !strings.Contains(flags, "m")}
	if t.run(); t.err != nil {
		return nil, t.err
	}
	translated := t.out.String()
	if strings.Contains(flags, "A") {
		translated = `\G(?:` + translated + `)`
	} else if t.divisible(flags) && t.skipsAhead() {
		translated = `(?:\G|(?<=\n))` + translated
	}
	options := regexp2.None
	for i, option := range []regexp2.RegexOptions{regexp2.IgnoreCase, regexp2.Singleline, regexp2.Multiline, regexp2.IgnorePatternWhitespace} {
		if strings.Contains(flags, Flags[i:i+1]) {
			options |= option
		}
	}
	// Folding case is most of the cost of parsing, and cannot make a pattern wrong.
	if _, err := syntax.Parse(translated, syntax.ParseOptions{RegexOptions: syntax.RegexOptions(options &^ regexp2.IgnoreCase), MaintainCaptureOrder: true}); err != nil {
		if fault, ok := errors.AsType[*syntax.Error](err); ok {
			return nil, fmt.Errorf(string(fault.Code), fault.Args...)
		}
		return nil, err
	}
	r := &Regexp{LooksAhead: t.looksAhead, compiled: lazily(translated, options)}
	r.AtStart = strings.Contains(flags, "A") || !t.whole && len(t.atoms) > 0 && t.atoms[0].kind == anchor && !strings.Contains(flags, "m")
	if t.divisible(flags) {
		for _, word := range t.words() {
			r.words = append(r.words, literal.NewNeedle(word, strings.Contains(flags, "i")))
		}
		for _, fragment := range t.fragments() {
			r.fragments = append(r.fragments, lazily(fragment, options))
		}
	}
	return r, nil
}

type compiled func() (*regexp2.Regexp, error)

func lazily(pattern string, options regexp2.RegexOptions) compiled {
	return sync.OnceValues(func() (*regexp2.Regexp, error) {
		re, err := regexp2.Compile(pattern, options, regexp2.OptionMaintainCaptureOrder(), regexp2.OptionMaxBacktrackingStackSize(stackLimit))
		if err == nil {
			re.MatchTimeout = TimeLimit
		}
		return re, err
	})
}

// MayMatch is false if it is plain that data holds no match. It is much quicker than Find.
func (r *Regexp) MayMatch(data []byte) bool {
	for i := range r.words {
		if r.words[i].Index(data) < 0 {
			return false
		}
	}
	return true
}

// Subject is bytes in the form that Find takes.
type Subject []rune

// Set replaces the subject with data.
func (s *Subject) Set(data []byte) {
	runes := slices.Grow((*s)[:0], len(data))[:len(data)]
	for i, c := range data {
		runes[i] = runeOf(c)
	}
	*s = runes
}

func runeOf(c byte) rune { return rune(c) | rune(int8(c)>>7)&highBytes }

// Find returns the first match that begins at from or later. start is -1 if there is none.
// An error means that the search was given up.
func (r *Regexp) Find(subject Subject, from int) (start, end int, err error) {
	const long = 256
	if from <= 1 && len(subject) >= long {
		for _, fragment := range r.fragments {
			if start, _, err := fragment.find(subject, 0); start < 0 {
				return start, 0, err
			}
		}
	}
	return r.compiled.find(subject, from)
}

func (c compiled) find(subject Subject, from int) (start, end int, err error) {
	re, err := c()
	if start = -1; err != nil {
		return start, 0, err
	}
	first := func(match regexp2.MatchView) bool {
		start, end, _ = match.GroupRange(0)
		end += start
		return false
	}
	// The limit is in wall time, so even the briefest search meets it if the process was kept waiting.
	if err = re.FindRunesMatches(subject, from, first); errors.Is(err, regexp2.ErrMatchTimeout) {
		err = re.FindRunesMatches(subject, from, first)
	}
	return start, end, err
}
