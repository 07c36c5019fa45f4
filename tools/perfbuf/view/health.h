/* SPDX-License-Identifier: GPL-2.0 */
/* A machine's health, for people and for monitoring. */
#ifndef PERFBUF_VIEW_HEALTH_H
#define PERFBUF_VIEW_HEALTH_H

#include "errors/health.h"

/* As text, or as JSON */
void print_health(const struct health *health);
/* In the text format of Prometheus */
void print_metrics(const struct health *health);

#endif /* PERFBUF_VIEW_HEALTH_H */
