from varsel.search.exact.incumbents import Incumbents

Board = Incumbents
