// Package trend finds lines in noisy measurements. It needs only the standard
// library.
//
// [TheilSen] fits a line whose slope is the median of the slopes between all
// pairs of points, so that up to 29% of the points can be wild without moving
// it far. [MannKendall] tests whether the values tend to rise or fall at all.
// Both take points in any order, with uneven or repeated x, and run in
// O(n log n) expected time and O(n) memory. An [Estimator] does the same
// without allocating. [History] keeps a series of any length in fixed memory.
//
// The interval and the p-value assume independent errors. Successive samples
// of a process's memory are far from independent, so there a significant slope
// is easy to come by, and is not by itself evidence of a leak.
package trend
