# Writes a request from R: Rscript from_r.R | phistar analyze -

states <- c("ok", "worn", "broken")
actions <- c("run", "fix")
P <- array(0, c(3, 3, 2)) # P[s, s', a], as MDPtoolbox has it
P[, , 1] <- rbind(c(1, 1, 1) / 3, c(0, 2, 1) / 3, c(0, 0, 1))
P[, 1, 2] <- 1
R <- cbind(c(3, 1, 0), -1) # R[s, a]

mdp <- list(
  transitions = P, rewards = R, layout = "action_last", horizon = 3,
  states = states, actions = actions, initial = 1, index_base = 1
)
# Without digits = NA, jsonlite would write 1/3 as 0.3333.
cat(jsonlite::toJSON(list(mdp = mdp, quantities = c("optimal_value", "coverage")), digits = NA))
