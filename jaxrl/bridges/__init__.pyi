from .gymnasium_in import from_gymnasium as from_gymnasium
from .gymnasium_out import to_gymnasium as to_gymnasium
from .gymnax_in import from_gymnax as from_gymnax
from .pgx_in import from_pgx as from_pgx
