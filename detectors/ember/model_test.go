package ember

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"

	"weir/detectors/pe"
	"weir/detectors/pe/petest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// toys stands in for the published models. Each gives a score of its own, and 1 for writable code.
func toys() (catalogue, map[string]string) {
	c, texts := slices.Clone(published), map[string]string{}
	for i := range c {
		texts[c[i].variant] = fmt.Sprintf("tree\nnum_class=1\nmax_feature_idx=2567\nobjective=regression\nfeature_names=%s\nTree=0\nnum_leaves=2\n"+
			"split_feature=2547\nthreshold=0.5\ndecision_type=2\nleft_child=-1\nright_child=-2\nleaf_value=0.%d 1\nend of trees\n", strings.Repeat("x ", FeatureCount), i+1)
		c[i].sha256 = fmt.Sprintf("%x", sha256.Sum256([]byte(texts[c[i].variant])))
	}
	return c, texts
}

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, text := range files {
		check(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	return folder
}

func namesIn(folder string) (names []string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// judge returns the zero Result if no model applies.
func judge(t *testing.T, m *Model, image petest.Image) Result {
	t.Helper()
	f, err := pe.Parse(image.Build())
	check(t, err)
	result, _ := m.Judge(f)
	return result
}

func TestEachFileGetsTheRightModel(t *testing.T) {
	c, texts := toys()
	managed := petest.Image{Edit: func(f *pe.File) { f.Directories[pe.DirCLR].VirtualAddress = petest.FirstRVA }}
	for variants, want := range map[string][3]float64{
		"all PE Win64": {0.1, 0.1, 0.1}, "PE Win64": {0.2, 0.4, 0.2}, "Win32 Dot_Net": {0.3, 0, 0.5},
	} {
		files := map[string]string{"EMBER2024_PDF.model": "another format's"}
		for variant := range strings.FieldsSeq(variants) {
			files["EMBER2024_"+variant+".model"] = texts[variant]
		}
		m, err := c.open(folderOf(t, files))
		check(t, err)
		got := [3]float64{judge(t, m, petest.Image{}).Score, judge(t, m, petest.Image{Is64: true}).Score, judge(t, m, managed).Score}
		if got != want || m.EvidenceOnly == strings.HasPrefix(variants, "all") || !strings.HasPrefix(m.ID, strings.Fields(variants)[0]+"@") {
			t.Errorf("%s: scores %v, want %v; %+v", variants, got, want, m)
		}
	}
}

func TestThresholdsAndReasons(t *testing.T) {
	c, texts := toys()
	m, err := c.open(filepath.Join(folderOf(t, map[string]string{"any name": texts["all"]}), "any name"))
	check(t, err)
	if r := judge(t, m, sample()); r.Score != 1 || r.Threshold != Threshold || !slices.Equal(r.Reasons(), []string{"a section is both writable and executable"}) {
		t.Errorf("%+v, for %q", r, r.Reasons())
	}
	data := sample().Build()
	copy(data[64:], "Wine builtin DLL")
	f, err := pe.Parse(data)
	check(t, err)
	if r, _ := m.Judge(f); r.Threshold != wineThreshold {
		t.Errorf("with Wine's mark: %+v", r)
	}
}

func TestTopicsAreInOrderAndCanBeSaid(t *testing.T) {
	list, x := topics(), featuresOf(sample().Build())
	for i, topic := range list {
		if i > 0 && topic.start <= list[i-1].start || strings.Contains(topic.say(x), "%!") {
			t.Errorf("topic at %d: %q", topic.start, topic.say(x))
		}
	}
}

func TestImport(t *testing.T) {
	c, texts := toys()
	to := filepath.Join(t.TempDir(), "models", "ember2024")
	for want, files := range map[string]map[string]string{
		"holds no EMBER2024_all.model": {"README.md": ""},
		"Git LFS pointer":              {"EMBER2024_all.model": "version https://git-lfs.github.com/spec/v1\n"},
		"PE.model: does not have the":  {"EMBER2024_all.model": texts["all"], "EMBER2024_PE.model": texts["PE"] + " "},
		"zst: does not have the":       {"EMBER2024_all.model.zst": string(zstd.EncodeTo(nil, make([]byte, maxModelSize+1)))},
	} {
		if err := c.copy(folderOf(t, files), to); err == nil || !strings.Contains(err.Error(), want) || Installed(to) {
			t.Errorf("%v, want %q and nothing installed", err, want)
		}
	}
	if _, err := c.open(to); !errors.Is(err, ErrNoModel) {
		t.Error(err)
	}
	err := c.copy(folderOf(t, map[string]string{"ember2024_ALL.model.zst": string(zstd.EncodeTo(nil, []byte(texts["all"]))), "EMBER2024_PE.model": texts["PE"]}), to)
	check(t, err)
	_, err = c.open(to)
	if names := namesIn(to); err != nil || !Installed(to) || !slices.Equal(names, []string{"EMBER2024_PE.model", "EMBER2024_all.model"}) {
		t.Errorf("%v: %v", names, err)
	}
}

func TestPull(t *testing.T) {
	c, texts := toys()
	var requests atomic.Int32
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch strings.TrimSuffix(r.URL.Path, "/joyce8/EMBER2024-benchmark-models/resolve/main/EMBER2024_all.model") {
		case "/mirror":
			http.Redirect(w, r, "/storage", http.StatusFound)
		case "/storage":
			fmt.Fprint(w, texts["all"])
		case "/portal":
			fmt.Fprint(w, "<html>Sign in</html>")
		case "/cut":
			w.Header().Set("Content-Length", "100000")
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer hub.Close()
	folder := folderOf(t, map[string]string{"EMBER2024_all.model": "damaged"})
	withPassword := strings.Replace(hub.URL, "//", "//user:secret@", 1)
	for address, want := range map[string]string{withPassword: "403 Forbidden", hub.URL + "/portal": "SHA-256", hub.URL + "/cut": "unexpected EOF", "hub.example": "must be a URL"} {
		err := c.pull(t.Context(), address, folder)
		kept, _ := os.ReadFile(filepath.Join(folder, "EMBER2024_all.model"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") || string(kept) != "damaged" {
			t.Errorf("%s: %v, want %q; the file holds %q", address, err, want, kept)
		}
	}
	for _, want := range []int32{2, 0} {
		requests.Store(0)
		check(t, c.pull(t.Context(), hub.URL+"/mirror/", folder))
		_, err := c.open(folder)
		check(t, err)
		if info, _ := os.Stat(filepath.Join(folder, "EMBER2024_all.model")); requests.Load() != want || info.Mode() != 0o640 || len(namesIn(folder)) != 1 {
			t.Errorf("%d requests, want %d; %v in %v", requests.Load(), want, info.Mode(), namesIn(folder))
		}
	}
}
