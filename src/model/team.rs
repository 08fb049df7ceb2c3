//! Which sessions form a team: a lead, and the teammates that it started as sessions of their own.

use foldhash::HashMap;

use super::calendar::{HOUR_MS, Timestamp};

/// What teammates call their lead.
pub const LEAD: &str = "team-lead";

/// Names are used again. A teammate that starts this long after its namesake team fell quiet is of another.
const PAUSE_MS: i64 = HOUR_MS;

/// The role of a session in a team, as `name@team`. The lead has no name.
pub fn role(team: &str, name: Option<&str>) -> String {
    format!("{}@{team}", name.unwrap_or(LEAD))
}

/// A session, as far as teams go.
pub struct Member<'a> {
    pub id: &'a str,
    pub role: Option<&'a str>,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
}

/// The indexes of each team's sessions, the lead first and the others by their start. Where the lead is not among the
/// sessions, the earliest teammate stands first. A session that is alone is in no team.
pub fn find(sessions: &[Member]) -> Vec<Vec<usize>> {
    // For each name of a team, its sessions and whether each is a lead.
    let mut namesakes = HashMap::<&str, Vec<(usize, bool)>>::default();
    for (index, session) in sessions.iter().enumerate() {
        if let Some((name, team)) = session.role.and_then(|role| role.split_once('@')) {
            namesakes.entry(team).or_default().push((index, name == LEAD));
        }
    }
    // Recent clients leave the lead's log unmarked, and call its team after the start of its id.
    let mut by_lead: HashMap<&str, &mut Vec<_>> =
        namesakes.iter_mut().filter_map(|(team, members)| Some((team.strip_prefix("session-")?, members))).collect();
    for (index, session) in sessions.iter().enumerate().filter(|(_, session)| session.role.is_none()) {
        if let Some(members) = session.id.get(..8).and_then(|start| by_lead.get_mut(start)) {
            members.push((index, true));
        }
    }

    let mut teams: Vec<Vec<usize>> = Vec::new();
    for mut members in namesakes.into_values() {
        members.sort_by_key(|&(index, is_lead)| (sessions[index].first_at, !is_lead, index));
        let mut active_until: Option<Timestamp> = None;
        for (index, is_lead) in members {
            let Member { first_at, last_at, .. } = sessions[index];
            let goes_on = !is_lead && active_until.is_some_and(|until| first_at.millis_since(until) <= PAUSE_MS);
            match teams.last_mut().filter(|_| goes_on) {
                Some(team) => team.push(index),
                None => teams.push(vec![index]),
            }
            active_until = active_until.filter(|_| goes_on).max(Some(last_at));
        }
    }
    teams.retain(|team| team.len() > 1);
    teams.sort();
    teams
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn teammates_join_the_lead_of_their_name_and_time() {
        let sessions = [
            ("a", Some("tests@cart"), 1, 2),
            ("b", Some("team-lead@cart"), 0, 3),
            ("c", Some("team-lead@cart"), 24, 25),
            ("d", Some("tests@cart"), 25, 25),
            ("e", Some("docs@cart"), 90, 91),
            ("b41c21dd-0001", None, 0, 5),
            ("f", Some("docs@session-b41c21dd"), 4, 5),
            ("g", None, 0, 5),
        ];
        let at = |hour: i64| Timestamp::from_seconds(1_800_000_000 + hour * 3600).unwrap();
        let sessions =
            sessions.map(|(id, role, first, last)| Member { id, role, first_at: at(first), last_at: at(last) });
        assert_eq!(find(&sessions), [[1, 0], [2, 3], [5, 6]]);
    }
}
