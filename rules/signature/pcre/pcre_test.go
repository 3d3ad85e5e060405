package pcre

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func find(t *testing.T, pattern, flags, text string) (string, error) {
	t.Helper()
	re, err := Parse(pattern, flags)
	if err != nil {
		t.Fatalf("%s: %v", pattern, err)
	}
	var subject Subject
	subject.Set([]byte(text))
	start, end, err := re.Find(subject, 0)
	if start < 0 || !re.MayMatch([]byte(text)) {
		return "none", err
	}
	return text[start:end], err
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
	} {
		if got, err := find(t, c[0], c[1], c[2]); got != c[3] || err != nil {
			t.Errorf("/%s/%s in %q gave %q, %v, not %q", c[0], c[1], c[2], got, err, c[3])
		}
	}
}

func TestShortcutsChangeNoResult(t *testing.T) {
	pieces := []string{"a", "b", "ab", `\x61`, ".", ".*", ".*?", "a*", "b+", "b?", "a{2}", "[ab]", `\n`, "^", "$", "|", `\b`, "(a|b)", `(b)\1`, "(?=.*b)", "(?!a)", "(?<=a)", "(?i)", `\Qa\E`}
	r := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		pattern, flags, text := "", []string{"", "i", "s", "m"}[r.IntN(4)], strings.Repeat("-\n", 130*r.IntN(2))
		for range 1 + r.IntN(6) {
			pattern += pieces[r.IntN(len(pieces))]
		}
		for range r.IntN(12) {
			text += string("aabbA\n"[r.IntN(6)])
		}
		// Within a group, nothing is taken apart.
		want, _ := find(t, "(?:"+pattern+")", flags, text)
		if got, err := find(t, pattern, flags, text); got != want || err != nil {
			t.Fatalf("/%s/%s in %q gave %q, %v, not %q", pattern, flags, text, got, err, want)
		}
	}
}

func TestWhatCannotWorkIsRefused(t *testing.T) {
	for _, pattern := range []string{`(a`, `a)`, `[a`, `a\`, `*a`, `(?R)`, `(a)(?1)`, `(*SKIP)`, `a\Kb`, `\p{L}`, `\x{100}`, `[z-a]`, `\2`, `(?P=none)`, `(?|a)`, `[[:no:]]`} {
		if _, err := Parse(pattern, ""); err == nil {
			t.Errorf("%s was accepted", pattern)
		}
	}
}

func TestEndlessBacktrackingIsAnError(t *testing.T) {
	if _, err := find(t, `^(\w+\s?)+\1$`, "", strings.Repeat("a", 100)+"!"); err == nil {
		t.Error("the search ended without an error")
	}
}

func FuzzWhatParsesCompiles(f *testing.F) {
	f.Add(`^(?P<a>[^\x00-\x20\d]+?)\s*(?P=a){2,}$`)
	f.Fuzz(func(t *testing.T, pattern string) {
		if re, err := Parse(pattern, "i"); err == nil {
			if _, err := re.compiled(); err != nil {
				t.Fatal(err)
			}
		}
	})
}
