//! A policy that sends more wins for that reason alone, so ranking policies at unequal budgets says nothing of them.

use crate::Result;
use crate::conventions::Role;
use crate::error::refuse;
use crate::expr::Expr;
use crate::sample::{GroupSample, Selection};
use crate::table::Key;
use crate::wording::rounded;

/// Policies whose mean budgets differ by more than this factor are not on the same budget.
pub(super) const SAME_BUDGET: f64 = 1.05;

/// Refuses to rank the values of `own` by `metric` within the groups of `by`, if they are policies at unequal budgets.
pub(super) fn refuse_unequal_budgets(selection: &Selection, metric: &Expr, by: &[Key], own: &[Key]) -> Result<()> {
    let table = selection.table;
    let Some((policy, budget)) = table.column_for(Role::Policy).zip(table.column_for(Role::Budget)) else {
        return Ok(());
    };
    let policy = table.factor(policy)?;
    let ranks_policies = selection.varies(&policy)
        && by.iter().all(|key| key.name != policy.name)
        && own.iter().any(|key| selection.is_fixed_by(&policy, key));
    if !ranks_policies || metric.as_column().is_some_and(|name| table.roles.has(name, &Role::Budget)) {
        return Ok(());
    }
    let advice = format!("use `compare` with --at-equal {budget} --along P,Q, where P and Q set each policy's rate");
    let budgets = selection.beside([by, own], budget)?;
    let mut compared = false;
    for cells in GroupSample::runs(&budgets, by) {
        let mut rates: Vec<f64> = cells.iter().map(GroupSample::mean).filter(|rate| !rate.is_nan()).collect();
        rates.sort_by(f64::total_cmp);
        let [least, .., most] = rates[..] else { continue };
        compared = true;
        if most > least * SAME_BUDGET {
            let [least, most] = [least, most].map(|rate| rounded(rate, 3));
            refuse!("the policies have different budgets ({budget} {least} and {most}); {advice}");
        }
    }
    if !compared {
        refuse!("the policies share no setting, so their budgets cannot be matched row by row; {advice}");
    }
    Ok(())
}
