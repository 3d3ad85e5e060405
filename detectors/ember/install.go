package ember

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"weir/detectors/disk"
)

const (
	defaultHub  = "https://huggingface.co"
	repository  = "joyce8/EMBER2024-benchmark-models"
	pullTimeout = 10 * time.Minute
)

// Pull downloads the all-formats model into folder, unless a sound copy is there.
// hub is the address of Hugging Face or of a mirror; empty means the former. Proxies are taken from
// the environment. Nothing is written unless the model has its pinned hash.
func Pull(ctx context.Context, hub, folder string) error {
	return published[:1].pull(ctx, cmp.Or(hub, defaultHub), folder)
}

func (c catalogue) pull(ctx context.Context, hub, folder string) error {
	name := c[0].fileName()
	if _, err := c.readFile(filepath.Join(folder, name)); err == nil {
		return nil
	}
	base, err := url.Parse(hub)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return errors.New("the hub's address (HF_ENDPOINT) must be a URL such as " + defaultHub)
	}
	address := base.JoinPath(repository, "resolve", "main", name)
	model, err := c.download(ctx, address)
	if err != nil {
		return fmt.Errorf("%s: %w", address.Redacted(), err)
	}
	return model.save(folder)
}

func (c catalogue) download(ctx context.Context, address *url.URL) (genuine, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return genuine{}, err
	}
	response, err := (&http.Client{Timeout: pullTimeout}).Do(request)
	if err != nil {
		// Without the wrapper, which repeats the address or shows a signed one.
		return genuine{}, errors.Unwrap(err)
	}
	defer response.Body.Close()
	if code := response.StatusCode; code != http.StatusOK {
		return genuine{}, fmt.Errorf("the hub answered %d %s", code, http.StatusText(code))
	}
	return c.read(response.Body)
}

// Import copies the models in a folder, or one model file, into folder.
// Nothing is written unless all have their pinned hashes.
func Import(from, folder string) error { return published.copy(from, folder) }

func (c catalogue) copy(from, folder string) error {
	paths, err := c.candidates(from)
	if err != nil {
		return err
	}
	models := make([]genuine, len(paths))
	for i, path := range paths {
		if models[i], err = c.readFile(path); err != nil {
			return err
		}
	}
	for _, model := range models {
		if err := model.save(folder); err != nil {
			return err
		}
	}
	return nil
}

// save replaces the model's file in one step, so that a running sensor never reads half of it.
func (g genuine) save(folder string) error {
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return err
	}
	return disk.WriteFile(filepath.Join(folder, g.fileName()), g.text, 0o640)
}
