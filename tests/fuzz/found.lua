--- Inputs that once found a fault, by target. Every run tries them, and builds on them.
-- stylua: ignore
return {}
