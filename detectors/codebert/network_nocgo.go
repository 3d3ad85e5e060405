//go:build !cgo

package codebert

import "fmt"

func openNetwork(string, []byte, Options) (network, error) {
	return nil, fmt.Errorf("%w: this weir was built with CGO_ENABLED=0, so it cannot load a library", ErrNoRuntime)
}
