package pcre

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const plenty = 1 << 20

func search(t testing.TB, pattern, flags, text string) Match {
	t.Helper()
	re, err := Parse(pattern, flags)
	if err != nil {
		t.Fatalf("%s: %v", pattern, err)
	}
	return new(Machine).Find(re, []byte(text), 0, plenty)
}

func TestPatternsMeanWhatTheyMeanInPCRE(t *testing.T) {
	for _, c := range [][4]string{
		{`\xe9`, "i", "\xc9", "none"},
		{`[\x7f-\xff]+`, "i", "ks\x7f\x80\xff", "\x7f\x80\xff"},
		{`\w+`, "", "\xe9ab\xaa", "ab"},
		{`\s`, "", "\xa0\x85", "none"},
		{`[^\W\d]+`, "", "1ab2", "ab"},
		{`[^a]`, "i", "Ab", "b"},
		{`[]a-]+`, "", "b]-a", "]-a"},
		{`[a-z-[b]]`, "", "b]", "b]"},
		{`[[:upper:][:digit:]]+`, "", "aB1c", "B1"},
		{`[[:^upper:]]`, "i", "aA1", "1"},
		{`a+ ?`, "x", "aa", "a"},
		{`a+(?#note)\E+a`, "", "aa", "none"},
		{`a$`, "", "a\n", "a"},
		{`a$`, "E", "a\n", "none"},
		{`^b.c`, "ms", "a\nb\nc", "b\nc"},
		{`b`, "A", "ab", "none"},
		{`a.+b`, "G", "a1b2b", "a1b"},
		{`a.+?b`, "G", "a1b2b", "a1b2b"},
		{`a++a`, "", "aaa", "none"},
		{`a b # c`, "x", "ab", "ab"},
		{`(?P<q>['"])(x)(?P=q)\2\g{-1}\g1`, "", `'x'xx'`, `'x'xx'`},
		{`(?<!a)b(?=c).`, "", "abc bc!", "bc"},
		{`\Q.*\E\_\101\x4\cA\e\h\R`, "", ".*_A\x04\x01\x1b\t\r\n", ".*_A\x04\x01\x1b\t\r\n"},
		{`(?=.*b).*?a`, "", "a\nxab", "xa"},
		{`(?=.*c|b).*a`, "", "xba", "ba"},
		{`a{,2}`, "", "aa{,2}", "a{,2}"},
		{`(<)?a(?(1)>|!)`, "", "<a! <a>", "a!"},
		{`a(?i)b(?-i:c)|d`, "", "aBC D", "D"},
		{`(a(?i)b)c(?#note)`, "", "aBC aBc", "aBc"},
		{`(?<=ab|c)d(?<!cd).`, "", "cd1 abd2", "d2"},
		{`(?>a|ab)c`, "", "abc", "none"},
		{`(?:ab)*+ab`, "", "abab", "none"},
		{`(a|b\1)+`, "", "aba", "aba"},
		{`(?=(a+))a*b\1`, "", "baaabac", "aba"},
		{`(?!(a)b)(a|c)\1`, "", "aa", "none"},
		{`(x)\1`, "i", "xX", "xX"},
		{`(a*)*b`, "", "aab", "aab"},
		{`(|a)+`, "", "aa", ""},
		{`\n^`, "m", "a\n", "none"},
		{`(?:ab){2,3}?c?`, "", "abababc", "abab"},
	} {
		got := "none"
		if found := search(t, c[0], c[1], c[2]); found.Start >= 0 {
			got = c[2][found.Start:found.End]
		}
		if got != c[3] {
			t.Errorf("/%s/%s in %q gave %q, not %q", c[0], c[1], c[2], got, c[3])
		}
	}
}

// randomPattern repeats no group that can be empty, where engines differ.
func randomPattern(r *rand.Rand, pieces, openings []string, depth int) (pattern string) {
	counts := []string{"", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,3}", "{0,2}?", "{2,}"}
	for range 1 + r.IntN(4) {
		if depth == 0 || r.IntN(3) > 0 {
			pattern += pieces[r.IntN(len(pieces))]
			continue
		}
		opening, inner := openings[r.IntN(len(openings))], randomPattern(r, pieces, openings, depth-1)
		if count := counts[r.IntN(len(counts))]; count != "" {
			pattern += "(?:[ab]" + opening + inner + "))" + count
		} else {
			pattern += opening + inner + ")"
		}
	}
	return pattern
}

func randomText(r *rand.Rand) (text string) {
	for range r.IntN(16) {
		text += string("aaabbA\n"[r.IntN(7)])
	}
	return text + "-"
}

var sharedPieces = []string{"a", "b", "ab", `\x61`, ".", ".*", ".*?", "a*", "b+", "b?", "a{2}", "a{1,3}", "[ab]{0,2}?", "[^b]+?", `\n`, "^", "$", "|", `\b`, `\B`,
	`(?:ba|a|\n|ab|\bb|A|[ab]a|-)`, `(?:b|ab|A|a|\na|bb|)`}

func TestMatchesAreThoseOfTheStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		flags, pattern, text := []string{"s", "i", "is", "m"}[r.IntN(4)], randomPattern(r, sharedPieces, []string{"(", "(?:"}, 2), randomText(r)
		want, got := regexp.MustCompile("(?"+flags+")"+pattern).FindStringIndex(text), search(t, pattern, flags, text)
		if got.Start < 0 != (want == nil) || want != nil && !slices.Equal(want, []int{got.Start, got.End}) {
			t.Fatalf("/%s/%s in %q gave %+v, not %v", pattern, flags, text, got, want)
		}
	}
}

// tryEachPlace is Find with no shortcut. It remembers what it has tried from the first step on, or never.
func tryEachPlace(re *Regexp, data []byte, remember bool) (found Match) {
	var m Machine
	m.begin(re.plan().program, data, 0, plenty/16)
	if m.rememberAt = 0; remember {
		m.remember()
	}
	for ; found.Start <= len(data); found.Start++ {
		if found.End = m.run(0, found.Start, noPlace); found.End != noPlace || m.left < 0 {
			found.GaveUp = m.left < 0
			return found
		}
	}
	return Match{Start: noPlace}
}

func checkShortcuts(t *testing.T, pattern, flags string, data []byte) {
	re, err := Parse(pattern, flags)
	if err != nil {
		return
	}
	want := tryEachPlace(re, data, false)
	// Where a group that repeats can be empty, remembering may lead to another end.
	sameEnd := !slices.ContainsFunc(re.plan().steps, func(step instruction) bool { return step.kind == leaveIfEmpty })
	for _, got := range []Match{new(Machine).Find(re, data, 0, plenty/16), tryEachPlace(re, data, true)} {
		if !want.GaveUp && !got.GaveUp && sameEnd && (got.Start != want.Start || got.Start >= 0 && got.End != want.End) {
			t.Fatalf("/%s/%s in %q gave %+v, not %+v", pattern, flags, data, got, want)
		}
	}
}

func TestShortcutsChangeNoResult(t *testing.T) {
	pieces := append([]string{`(a|b)`, `\1`, "(?(1)a|b)", "a*+", "[ab]{1,2}+", "(?=.*b)", "(?i)"}, sharedPieces...)
	r := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		pattern := randomPattern(r, pieces, []string{"(", "(?:", "(?=", "(?!", "(?>", "(?<=", "(?<!"}, 2)
		checkShortcuts(t, pattern, []string{"", "i", "s", "m"}[r.IntN(4)], []byte(strings.Repeat("-\n", 130*(r.IntN(4)/3))+randomText(r)))
	}
}

func TestWhatCannotWorkIsRefused(t *testing.T) {
	for _, pattern := range []string{`(a`, `a)`, `[a`, `a\`, `*a`, `(?R)`, `(a)(?1)`, `(*SKIP)`, `a\Kb`, `\p{L}`, `\x{100}`, `[z-a]`, `\2`, `(?P=none)`, `(?|a)`, `[[:no:]]`, `a**`, `a(?#`, `a{2,1}`, `((ab){999}){999}`, strings.Repeat("(", 9999)} {
		if _, err := Parse(pattern, ""); err == nil {
			t.Errorf("%s was accepted", pattern)
		}
	}
}

func TestHostileDataCostsStepsInProportion(t *testing.T) {
	for _, pattern := range []string{`^(\w+\s?)+$`, `(a|aa)+$`, `(a*)*$b`, `a.*a.*a.*\d`, `a.*?a.*?a.*?\d`, `\w++\d`, `(?:a{1,4}){2,}$`, `(?=a+\d)`, `(?=.*a).*\d`, `^(a)\1(\w+\s?)+$`} {
		for _, size := range []int{300, 8000} {
			if got := search(t, pattern, "", strings.Repeat("a", size)+"!"); got.GaveUp || got.Start >= 0 || got.Steps > 40*size {
				t.Errorf("/%s/ on %d bytes gave %+v", pattern, size, got)
			}
		}
	}
	if got := search(t, `(\w+\s?)+=1`, "", strings.Repeat("a", 5000)+"! a=1"); got.Start != 5002 {
		t.Errorf("the match behind hostile data was missed: %+v", got)
	}
}

func TestOrdinaryPatternsAreCheapOnOrdinaryData(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	words := make([]string, 1500)
	for i := range words {
		for range 8 {
			words[i] += string(rune('a' + r.IntN(26)))
		}
	}
	prose := strings.Join(words[500:], " ")
	for _, c := range [][3]string{
		{strings.Join(words[:500], "|"), prose + " ", words[499]},
		{`(?:\d+|` + strings.Join(words[:500], "|") + `)\b`, prose + " ", strings.ToUpper(words[250])},
		{`[a-z\d+/]{5000,}`, strings.Repeat(strings.Repeat("a", 4900)+" ", 2), strings.Repeat("a", 5000)},
		{`(?=.*a)(?=.*\d)`, prose + "\n", "a1"},
	} {
		if got := search(t, c[0], "i", c[1]+c[2]); got.Start != len(c[1]) || got.Steps > 64*len(c[1]) {
			t.Errorf("/%.30s/ gave %+v", c[0], got)
		}
	}
}

func TestEndlessBacktrackingIsGivenUp(t *testing.T) {
	if got := search(t, `^(\w+\s?)+\1$`, "", strings.Repeat("a", 100)+"!"); !got.GaveUp || got.Steps > plenty+100 {
		t.Errorf("%+v", got)
	}
}

func FuzzSearch(f *testing.F) {
	f.Add(`^(?P<a>[^\x00-\x20\d]+?)\s*(?P=a){2,}$`, []byte("ab abAB"))
	f.Add(`(?=.*b)(?<!c|dd)(?>a|\R)++(<)?(?(1)>|[[:punct:]]{1,3}?)\b`, []byte("a\r\n<>b"))
	f.Add(`(?:ab|c|a|\bd|e|\w!|f)[a-f]{70,}`, []byte(strings.Repeat("abc", 30)))
	f.Fuzz(func(t *testing.T, pattern string, data []byte) { checkShortcuts(t, pattern, "i", data) })
}

func BenchmarkFind(b *testing.B) {
	re, _ := Parse(`[a-z]\w*\s*=\s*(?:unescape|eval)\([^)]{20,}\)`, "i")
	data := []byte(strings.Repeat("var total = count(items, 3) + 1; // a remark\n", 100))
	var m Machine
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		m.Find(re, data, 0, plenty)
	}
}
