// Package quantity reads numbers and their units as people write them: in flags,
// in environment variables and in the cells of a table.
package quantity

import (
	"fmt"
	"strings"
)

// Parse reads a positive number or a quantity, such as 1024, 1Gi, 512MiB or 500M, and
// reports whether its suffix says that it is bytes. With si, 1GB is 10⁹ bytes.
// The suffix "m" is refused: it means thousandths, and is always meant as "M".
func Parse(text string, si bool) (v float64, bytes bool, err error) {
	n, ok := ParseNumber(strings.TrimSpace(text))
	v = n.Value * n.Unit.Scale(si)
	if !ok || n.Unit.Other || n.Mark == ',' || v <= 0 {
		return 0, false, fmt.Errorf("%.40q is not a positive number or a quantity such as 512Mi or 1G", text)
	}
	return v, n.Unit.Bytes || n.Unit.Power > 1, nil
}
