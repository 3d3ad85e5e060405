package policy

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"weir/detectors/header"
	"weir/sensor/config"
	"weir/sensor/fleet/link"
	"weir/sensor/fleet/natstest"
)

var must = natstest.Must

func write(t *testing.T, folder, name, content string) string {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o700))
	return filepath.Join(folder, name)
}

func publish(t *testing.T, session *link.Session, kind Kind, path string) {
	t.Helper()
	d, err := NewDraft(kind, "", path, false)
	must(t, err)
	defer d.Close()
	_, err = d.Publish(session)
	must(t, err)
}

// loaded is settings, with the contents of their block lists. A list that says "bad" does not load.
type loaded struct {
	*config.Config
	lists []string
}

func (loaded) Close() error { return nil }

func load(c *config.Config) (l loaded, _ error) {
	for _, path := range c.Hashes.Block {
		text, err := os.ReadFile(path)
		if err != nil || string(text) == "bad" {
			return l, errors.Join(err, errors.New("it is bad"))
		}
		l.lists = append(l.lists, string(text))
	}
	l.Config = c
	return l, nil
}

type machine struct {
	*Mirror
	said natstest.Lines
}

// startMachine returns once it has what is published, if there is a server.
func startMachine(t *testing.T, folder string, server *natstest.Server) *machine {
	m := &machine{}
	var err error
	m.Mirror, err = NewMirror(folder, func(Item) bool { return true }, func() {}, m.said.Warn)
	if must(t, err); server != nil {
		server.Link().Each(t.Context(), func(ctx context.Context, s *link.Session) error {
			return m.Follow(ctx, s, func() { m.said.Warn("current") })
		})
		m.said.Await(t, "current")
	}
	return m
}

func (m *machine) awaitLists(t *testing.T, want ...string) {
	t.Helper()
	natstest.Until(t, fmt.Sprint("the lists are ", want), func() bool {
		got, err := Open(m.Mirror, config.Default(), load)
		must(t, err)
		return slices.Equal(got.lists, want)
	})
}

func TestItemsComeAndGoAndABadOneHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	server, source, folder := natstest.Start(t), t.TempDir(), t.TempDir()
	session := server.Dial()
	publish(t, session, Hashes, write(t, source, "A list.txt", "a1"))
	m := startMachine(t, folder, server)
	m.awaitLists(t, "a1")

	publish(t, session, Hashes, write(t, source, "A list.txt", "bad"))
	publish(t, session, Hashes, write(t, source, "b.csv", "b1"))
	m.awaitLists(t, "a1", "b1")
	m.said.Await(t, "hashes a-list is not taken over, and any older version stays: it is bad")
	if inUse, failed := m.Items(); inUse != 1 || failed != 1 {
		t.Errorf("%d in use and %d failed", inUse, failed)
	}
	startMachine(t, t.TempDir(), server).awaitLists(t, "b1")

	publish(t, session, Hashes, write(t, source, "A list.txt", "a2"))
	must(t, Withdraw(session, Hashes, "B"))
	m.awaitLists(t, "a2")
	items, err := List(session, func(line string) { t.Error(line) })
	must(t, err)
	archives, err := session.PolicyFiles.List(session)
	must(t, err)
	if len(items) != 1 || items[0].String() != "hashes a-list" || len(archives) != 1 {
		t.Errorf("%v, with %d archives", items, len(archives))
	}
	if err := Withdraw(session, Hashes, "b"); err == nil || !strings.Contains(err.Error(), "hashes b is not published") {
		t.Error(err)
	}

	// Neither a server that is away nor one that has lost its store blinds a sensor.
	server.Stop()
	startMachine(t, folder, nil).awaitLists(t, "a2")
	m = startMachine(t, folder, natstest.Start(t))
	m.awaitLists(t, "a2")
	m.said.Await(t, "the server no longer has hashes a-list")
}

func TestOnlyABundlesOwnFilesTravelAndALocalBundleWins(t *testing.T) {
	t.Parallel()
	server, source := natstest.Start(t), filepath.Join(t.TempDir(), "trained")
	must(t, os.CopyFS(source, header.Embedded()))
	write(t, source, "libextra.so", "a program")
	publish(t, server.Dial(), Model, source)
	m, own := startMachine(t, t.TempDir(), server), config.Default()
	got, err := Open(m.Mirror, own, load)
	must(t, err)
	entries, err := os.ReadDir(got.Detectors.Files.Header.Bundle)
	must(t, err)
	embedded, _ := fs.ReadDir(header.Embedded(), ".")
	for _, entry := range entries {
		if info, _ := entry.Info(); info.Mode() != 0o600 || len(entries) != len(embedded) {
			t.Errorf("%s has mode %v, among %d files", entry.Name(), info.Mode(), len(entries))
		}
	}
	own.Detectors.Files.Header.Bundle = "/mine"
	if got, _ = Open(m.Mirror, own, load); got.Detectors.Files.Header.Bundle != "/mine" {
		t.Error("the published bundle replaced the machine's own")
	}
	m.said.Await(t, "model header is not used")
}

func TestEntriesThatCouldLeadOutOfTheirFolderAreRefused(t *testing.T) {
	sum := strings.Repeat("a", 64)
	for _, c := range []struct{ key, fields, want string }{
		{"hashes.a", `"format":1,"kind":"hashes","name":"a","sha256":"` + sum + `"`, ""},
		{"hashes.a", `"format":2,"kind":"hashes","name":"a","sha256":"` + sum + `"`, "format 2"},
		{"hashes.b", `"format":1,"kind":"hashes","name":"a","sha256":"` + sum + `"`, "describes hashes a"},
		{"hashes./../a", `"format":1,"kind":"hashes","name":"/../a","sha256":"` + sum + `"`, "lower-case letters"},
		{"hashes.a", `"format":1,"kind":"hashes","name":"a","sha256":"/../../a"`, "hash or size"},
		{"plugin.a", `"format":1,"kind":"plugin","name":"a","sha256":"` + sum + `"`, "unknown kind"},
		{"model.runtime", `"format":1,"kind":"model","name":"runtime","sha256":"` + sum + `"`, "no built-in detector"},
	} {
		if _, err := parseItem(c.key, []byte(`{"size":1,`+c.fields+`}`)); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", c.fields, err)
		}
	}
}

func archiveOf(headers ...tar.Header) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, h := range headers {
		_ = w.WriteHeader(&h)
	}
	w.Close()
	return out.Bytes()
}

// unpackInside fails the test if anything but plain private files appears, or anything beside the folder.
func unpackInside(t *testing.T, archive []byte) error {
	outer := t.TempDir()
	folder := filepath.Join(outer, "item")
	must(t, os.Mkdir(folder, 0o700))
	err := Item{Size: int64(len(archive)), SHA256: fmt.Sprintf("%x", sha256.Sum256(archive))}.unpack(bytes.NewReader(archive), folder)
	_ = filepath.Walk(outer, func(path string, info fs.FileInfo, _ error) error {
		if path != outer && !strings.HasPrefix(path+"/", folder+"/") || info != nil && !info.IsDir() && info.Mode() != 0o600 {
			t.Errorf("%s was written", path)
		}
		return nil
	})
	return err
}

func TestArchivesStayInTheirFolder(t *testing.T) {
	must(t, unpackInside(t, archiveOf(tar.Header{Name: "a/b", Mode: 0o4755})))
	for _, headers := range [][]tar.Header{
		{{Name: "../beside"}}, {{Name: "a/../../beside"}}, {{Name: filepath.Join(t.TempDir(), "absolute")}},
		{{Name: "link", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: "link/beside"}},
		{{Name: "hard", Typeflag: tar.TypeLink, Linkname: "../beside"}}, {{Name: "pipe", Typeflag: tar.TypeFifo}},
		{{Name: "twice"}, {Name: "twice"}},
	} {
		if unpackInside(t, archiveOf(headers...)) == nil {
			t.Errorf("%s was taken", headers[0].Name)
		}
	}
	archive := archiveOf(tar.Header{Name: "a"})
	if (Item{Size: int64(len(archive)), SHA256: strings.Repeat("0", 64)}).unpack(bytes.NewReader(archive), t.TempDir()) == nil {
		t.Error("an archive with another hash was taken")
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(archiveOf(tar.Header{Name: "a/b"}, tar.Header{Name: "../c"}))
	f.Fuzz(func(t *testing.T, archive []byte) {
		var total int64
		_ = Item{Size: int64(len(archive))}.eachMember(bytes.NewReader(archive), func(name string, content io.Reader) error {
			size, err := io.Copy(io.Discard, content)
			if total += size; !strings.HasPrefix(filepath.Join("/item", name)+"/", "/item/") || total > int64(len(archive)) {
				t.Errorf("%q, after %d bytes", name, total)
			}
			return err
		})
	})
}

func TestADraftIsTriedAsASensorWouldLoadIt(t *testing.T) {
	const rule = `alert http any any -> any any (msg:"m"; filemd5:%s; sid:1;)`
	folder := t.TempDir()
	outside := write(t, t.TempDir(), "outside.md5", strings.Repeat("a", 32))
	rules := func(list string) string {
		folder := filepath.Join(t.TempDir(), "rules")
		must(t, os.Mkdir(folder, 0o700))
		write(t, folder, "inside.md5", strings.Repeat("a", 32))
		write(t, folder, "a.rules", fmt.Sprintf(rule, list))
		return folder
	}
	for _, c := range []struct {
		kind       Kind
		path, want string
	}{
		{Hashes, write(t, folder, "good.txt", strings.Repeat("ab", 32)), ""},
		{AllowedHashes, write(t, folder, "page.html", "<html>not found</html>"), "hash list page.html"},
		{Suppressions, write(t, folder, "s.json", `{"format": 9}`), "need a newer weir"},
		{Rules, write(t, folder, "empty.txt", "# nothing"), "no rule to publish"},
		{Rules, rules("inside.md5"), ""},
		{Rules, rules(outside), "only files in its own folder"},
		{Rules, rules("../.archive"), "only files in its own folder"},
	} {
		d, err := NewDraft(c.kind, "", c.path, false)
		must(t, err)
		if err := d.Try(t.Context(), config.Default(), func(string) {}); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s: %v", c.kind, c.path, err)
		}
		d.Close()
	}
}

// No entry that is taken names a place outside the mirror's folder.
func FuzzEntry(f *testing.F) {
	f.Add("rules.a", `{"format":1,"kind":"rules","name":"a","size":1,"sha256":"`+strings.Repeat("a", 64)+`"}`)
	f.Fuzz(func(t *testing.T, key, entry string) {
		if item, err := parseItem(key, []byte(entry)); err == nil && (!filepath.IsLocal(item.objectName()) || strings.Contains(item.objectName(), "/")) {
			t.Errorf("took %q", item.objectName())
		}
	})
}
