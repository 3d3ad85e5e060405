package hashes_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weir/rules/hashes"
	"weir/rules/hashes/digest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func digestsOf(content string) []digest.Digest { return must(digest.Of(strings.NewReader(content))) }

func hashOf(content string, algorithm digest.Algorithm) string {
	return digestsOf(content)[algorithm].String()
}

func saveList(t *testing.T, name string, lines ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	return must(path, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
}

func open(t *testing.T, sources hashes.Sources) *hashes.Set {
	t.Helper()
	set := must(hashes.Open(sources))
	t.Cleanup(func() { must(0, set.Close()) })
	return set
}

// verdicts has a letter for each content: blocked, allowed or "-".
func verdicts(set *hashes.Set, contents ...string) (letters string) {
	for _, content := range contents {
		switch match, listed := set.LookupDigests(digestsOf(content)); {
		case !listed:
			letters += "-"
		case match.Allowed:
			letters += "a"
		default:
			letters += "b"
		}
	}
	return letters
}

func TestOnlyEICARIsBuiltIn(t *testing.T) {
	set := open(t, hashes.Sources{Database: filepath.Join(t.TempDir(), "missing")})
	// Joined at run time, so that no virus scanner takes this file or the test binary for it.
	eicar := strings.Join([]string{`X5O!P%@AP[4\PZX54(P^)7CC)7}$EICAR`, "STANDARD", "ANTIVIRUS", "TEST", "FILE!$H+H*"}, "-")
	if md5, sha1 := set.Needs(); md5 || sha1 || verdicts(set, eicar, "other") != "b-" {
		t.Errorf("needs %v %v, verdicts %s", md5, sha1, verdicts(set, eicar, "other"))
	}
}

func TestAllowBeatsBlockAndEmptyFilesPass(t *testing.T) {
	set := open(t, hashes.Sources{
		Block: []string{saveList(t, "block", hashOf("bad", digest.SHA256), hashOf("good", digest.SHA256), hashOf("", digest.MD5), "junk")},
		Allow: []string{saveList(t, "allow", hashOf("good", digest.MD5))},
	})
	if got := verdicts(set, "bad", "good", "", "other"); got != "ba--" {
		t.Errorf("verdicts %s", got)
	}
	if md5, sha1 := set.Needs(); !md5 || sha1 || len(set.Warnings()) != 2 {
		t.Errorf("needs %v %v, warnings %q", md5, sha1, set.Warnings())
	}
	other := digestsOf("other")
	if n := testing.AllocsPerRun(100, func() { set.Lookup(other[0].Bytes(), other[1].Bytes(), other[2].Bytes(), 5) }); n != 0 {
		t.Errorf("a miss allocates %v times", n)
	}
}

// The fixture is never written again: databases of every version must stay readable.
func TestVersion1StillOpens(t *testing.T) {
	const path = "testdata/version1.db"
	for _, sources := range []hashes.Sources{{Database: path}, {Block: []string{path}}} {
		set := open(t, sources)
		want := hashes.Match{Algorithm: "sha1", Hash: hashOf("two", digest.SHA1), Label: "Second", Source: "blocked"}
		if got, _ := set.LookupDigests(digestsOf("two")); got != want || verdicts(set, "one", "two", "three", "four", "five") != "bbba-" {
			t.Errorf("got %+v and %s", got, verdicts(set, "one", "two", "three", "four", "five"))
		}
	}
	if got := verdicts(open(t, hashes.Sources{Allow: []string{path}}), "one", "four", "five"); got != "aa-" {
		t.Errorf("as an allow list: %s", got)
	}
}

func TestUnusableListIsAnError(t *testing.T) {
	for _, path := range []string{filepath.Join(t.TempDir(), "missing"), t.TempDir(), saveList(t, "empty")} {
		if _, err := hashes.Open(hashes.Sources{Block: []string{path}}); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
