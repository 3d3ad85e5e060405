package config

import (
	"fmt"
	"slices"
	"strings"
)

// settingError is a bad value, with the dotted path of its key.
type settingError struct{ key, problem string }

func (e *settingError) Error() string { return e.key + ": " + e.problem }

// validator keeps the first setting that cannot work.
type validator struct{ first error }

func (v *validator) require(ok bool, key, problem string) {
	if !ok && v.first == nil {
		v.first = &settingError{key, problem}
	}
}

// choose puts value in lower case, and requires it to be one of choices.
func (v *validator) choose(value *string, key string, choices ...string) {
	*value = strings.ToLower(*value)
	v.require(slices.Contains(choices, *value), key, fmt.Sprintf("%q is not one of %s", *value, strings.Join(choices, ", ")))
}
