//! Tables in; tables, verdicts and figures out.
