//go:build !amd64

package native

import "errors"

// Open returns [errors.ErrUnsupported]: there are no kernels for this processor.
func Open([]byte) (func(tokens []int64) float64, error) { return nil, errors.ErrUnsupported }
