from varsel.data.coding import Target as Target
